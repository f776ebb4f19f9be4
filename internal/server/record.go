package server

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics have only labels whose values the server chooses, so clients cannot add series.
type metrics struct {
	requests, bytes *prometheus.CounterVec
	seconds         *prometheus.HistogramVec
	waiting         prometheus.Gauge
	handler         http.Handler
}

func newMetrics(countActive func() float64) *metrics {
	m := &metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "modfetch_requests_total", Help: "Requests that were answered.",
		}, []string{"route", "code"}),
		bytes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "modfetch_response_bytes_total", Help: "Bytes in the bodies of responses.",
		}, []string{"route"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "modfetch_request_duration_seconds", Help: "Time from a request's arrival to its last byte.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 10),
		}, []string{"route"}),
		waiting: prometheus.NewGauge(prometheus.GaugeOpts{Name: "modfetch_requests_waiting", Help: "Requests that wait for their turn."}),
	}
	active := prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "modfetch_requests_active", Help: "Requests that are being answered."}, countActive)
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.requests, m.bytes, m.seconds, active, m.waiting,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
	return m
}

func (m *metrics) serve(w http.ResponseWriter, r *http.Request) error {
	m.handler.ServeHTTP(w, r)
	return nil
}

// record counts and logs a request that has ended. The log has no query, since that
// holds a download's signature.
func (s *Server) record(w *response, r *http.Request, began time.Time) {
	status, elapsed := cmp.Or(w.status, http.StatusOK), time.Since(began)
	s.metrics.requests.WithLabelValues(w.route, strconv.Itoa(status)).Inc()
	s.metrics.bytes.WithLabelValues(w.route).Add(float64(w.bytes))
	s.metrics.seconds.WithLabelValues(w.route).Observe(elapsed.Seconds())

	level := hclog.Info
	switch {
	case status >= http.StatusInternalServerError:
		level = hclog.Error
	case w.route == healthRoute || w.route == metricsRoute:
		level = hclog.Debug
	}
	if level < s.options.Logger.GetLevel() {
		return
	}
	fields := []any{
		"method", r.Method, "path", s.withoutToken(r.URL.Path), "status", status,
		"bytes", w.bytes, "ms", elapsed.Milliseconds(), "client", r.RemoteAddr,
	}
	// The tools do not show the body of a 404, so whoever runs the server must learn what to seed.
	if w.err != nil {
		fields = append(fields, "problem", s.withoutToken(w.err.Error()))
	}
	s.options.Logger.Log(level, "request", fields...)
}

// withoutToken is for a client that has put the token where it does not belong.
func (s *Server) withoutToken(text string) string {
	if s.options.Token == "" {
		return text
	}
	return strings.ReplaceAll(text, s.options.Token, "REDACTED")
}
