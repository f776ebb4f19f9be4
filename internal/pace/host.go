package pace

import (
	"cmp"
	"net"
	"net/url"
	"strings"
	"sync"
)

// A Host is a server that is contacted. The zero value stands for none, and is not paced.
type Host struct {
	// Address is HOST:PORT.
	Address string
	SSH     bool
}

// HostOf returns the host of a URL, or the zero one if its scheme is not a network's.
func HostOf(u *url.URL) Host {
	var port string
	switch u.Scheme {
	case "ssh", "git+ssh", "ssh+git":
		port = "22"
	case "http", "static-http":
		port = "80"
	case "https", "static-https":
		port = "443"
	case "git":
		port = "9418"
	default:
		return Host{}
	}
	return Host{Address: net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port)), SSH: strings.Contains(u.Scheme, "ssh")}
}

// Hosts holds the pacers of one client. The zero value is ready for use, and safe for
// concurrent use.
type Hosts struct {
	mu     sync.Mutex
	pacers map[Host]*pacer
}

// pacerOf returns nil if there is nothing to pace.
func (h *Hosts) pacerOf(host Host) *pacer {
	if h == nil || host == (Host{}) {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.pacers == nil {
		h.pacers = map[Host]*pacer{}
	}
	if h.pacers[host] == nil {
		h.pacers[host] = newPacer(host)
	}
	return h.pacers[host]
}
