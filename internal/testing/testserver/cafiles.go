package testserver

import (
	"crypto/x509"
	"encoding/pem"
	"path/filepath"
)

// ServerFiles writes the servers' certificate and key as PEM, for a server in another
// process, and returns their paths.
func (ca *CA) ServerFiles(t T) (certFile, keyFile string) {
	t.Helper()
	key, err := x509.MarshalPKCS8PrivateKey(ca.leaf.PrivateKey)
	check(t, err)
	dir := Files{
		"cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.leaf.Leaf.Raw})),
		"key.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}.Write(t, t.TempDir())
	return filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
}
