package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/modfetch/modfetch/internal/disk"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 30 * time.Second
	maxHeaderSize = 32 << 10
	// connectionsPerRequest leaves room for connections that are idle, or wait for a turn.
	connectionsPerRequest = 8
	// stopTimeout is less than the 30 seconds that Kubernetes waits before it kills.
	stopTimeout = 25 * time.Second
)

// Serve answers on listener until ctx ends, and closes it. Requests that have begun by
// then get some time to finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	listener = limitClients(listener, disk.Connections(connectionsPerRequest*s.options.MaxRequests), s.options.StallTimeout)
	// Only HTTP/1 is offered. Each download then has its own connection, whose progress
	// can be watched.
	if s.options.Certificate != nil {
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{*s.options.Certificate}, MinVersion: tls.VersionTLS12})
	}
	requests, endRequests := context.WithCancel(context.WithoutCancel(ctx))
	defer endRequests()
	var connections sync.WaitGroup
	server := &http.Server{
		Handler:           s,
		ReadHeaderTimeout: min(headerTimeout, s.options.StallTimeout),
		ReadTimeout:       s.options.StallTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderSize,
		ErrorLog:          s.options.Logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Info}),
		BaseContext:       func(net.Listener) context.Context { return requests },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				connections.Add(1)
			case http.StateClosed:
				connections.Done()
			}
		},
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()

	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
		s.options.Logger.Info("stopping", "active_requests", len(s.turns))
	}
	grace, cancel := context.WithTimeout(requests, stopTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		s.options.Logger.Warn("cutting off the requests that have not finished", "active_requests", len(s.turns))
		endRequests()
		_ = server.Close() // Shutdown has closed the listener, which is all that can fail.
	}
	connections.Wait() // Their handlers remove temporary files and end child processes.
	return errors.Join(err, s.closeGit())
}
