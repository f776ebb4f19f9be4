package testserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// A CA is a private certificate authority. Servers that use it are valid as
// 127.0.0.1, ::1, localhost, and example.test and example.com with their subdomains.
type CA struct {
	File string // its certificate, as PEM
	Pool *x509.CertPool

	leaf tls.Certificate
}

// NewCA makes an authority that nothing trusts yet.
func NewCA(t T) *CA {
	t.Helper()
	root := issue(t, &x509.Certificate{
		Subject:               pkix.Name{CommonName: "testserver authority"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil)
	ca := &CA{File: filepath.Join(t.TempDir(), "ca.pem"), Pool: x509.NewCertPool()}
	ca.Pool.AddCert(root.Leaf)
	check(t, os.WriteFile(ca.File, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Leaf.Raw}), 0o644))
	ca.leaf = issue(t, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    []string{"localhost", "example.test", "*.example.test", "example.com", "*.example.com"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, &root)
	return ca
}

// Vars returns the variables that make git, and Go programs on Linux, trust the
// authority. A Go process reads its own once, at its first handshake.
func (ca *CA) Vars() []string {
	return []string{"GIT_SSL_CAINFO=" + ca.File, "SSL_CERT_FILE=" + ca.File}
}

// issue signs template with parent's key, or with its own if parent is nil.
func issue(t T, template *x509.Certificate, parent *tls.Certificate) tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	check(t, err)
	leaf, err := x509.ParseCertificate(der)
	check(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}
