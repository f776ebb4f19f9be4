package server

import (
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"os"
	"path"
	"strings"
)

// ParseURL reads a server's public address. Its error does not repeat the text.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("want an address such as https://mirror.example.com or https://example.com/mirror")
	}
	if u.User != nil || strings.ContainsAny(text, "?#") {
		return nil, errors.New("want an address without a login, a query or a fragment")
	}
	// To the tools, "//" would begin a subdirectory.
	u.Path, u.RawPath = strings.TrimSuffix(path.Clean("/"+u.Path), "/"), ""
	return u, nil
}

// DefaultURL returns the address of a server that was told to listen at host.
func DefaultURL(host string, listener net.Listener, certificate *tls.Certificate) *url.URL {
	_, port, _ := net.SplitHostPort(listener.Addr().String()) // It is a TCP address.
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = ownName(certificate)
	}
	u := &url.URL{Scheme: "http", Host: net.JoinHostPort(host, port)}
	if certificate != nil {
		u.Scheme = "https"
	}
	return u
}

// ownName guesses the name by which other machines know this one.
func ownName(certificate *tls.Certificate) string {
	if certificate != nil {
		for _, name := range certificate.Leaf.DNSNames {
			if !strings.HasPrefix(name, "*") {
				return name
			}
		}
	}
	if name, err := os.Hostname(); err == nil {
		return strings.ToLower(name)
	}
	return "localhost"
}
