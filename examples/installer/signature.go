package main

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
)

// signatureHook fetches the signature at address, and returns a hook that refuses any
// archive but the one that was signed.
func signatureHook(ctx context.Context, client *modfetch.Client, address string) (*getter.Hook, error) {
	key, err := hex.DecodeString(os.Getenv("INSTALLER_KEY"))
	if err != nil || len(key) != ed25519.PublicKeySize {
		return nil, errors.New("INSTALLER_KEY must be an Ed25519 public key in hex")
	}
	run, err := client.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer run.Close()
	results := run.Acquire(ctx, modfetch.Request{Source: address})
	if err := modfetch.Failures(results); err != nil {
		return nil, err
	}
	signature, err := fs.ReadFile(results[0].Files(), filepath.Base(address))
	if err != nil {
		return nil, err
	}
	return &getter.Hook{BeforeUnpack: func(_ context.Context, download getter.Download) error {
		archive, err := io.ReadAll(download.Content) // Plain Ed25519 takes its message whole.
		if err == nil && !ed25519.Verify(key, archive, signature) {
			return errors.New("its signature is not the publisher's")
		}
		return err
	}}, nil
}
