package hg

import (
	"context"
	_ "embed"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/policy"
)

// askExtension lets a policy judge hg's redirects and clone bundles. hg has no setting that
// turns redirects off, and it would pass a proxy by on its way to an ftp address.
//
//go:embed ask.py
var askExtension []byte

// askOptions returns the options with which hg asks before each request.
func (s *commandServer) askOptions() ([]string, error) {
	if s.extensionDir == "" {
		var err error
		if s.extensionDir, err = disk.MkdirTemp(s.dir, "extension"); err != nil {
			return nil, err
		}
	}
	file := filepath.Join(s.extensionDir, "ask.py")
	options := []string{
		"--config=extensions.modfetch_ask=" + file, "--askfirst",
		"--config=experimental.lfs.worker-enable=false", // Workers would all ask on one pipe.
	}
	return options, fault.Disk(os.WriteFile(file, askExtension, 0o600))
}

// answer reads the URL that hg asks about, and says whether the policy allows it.
func (s *commandServer) answer(ctx context.Context, length uint32) error {
	var address strings.Builder
	if _, err := io.CopyN(&address, s.out, int64(length)); err != nil {
		return err
	}
	reply := "y"
	if err := judge(ctx, address.String()); err != nil {
		s.violation, reply = err, "n"
	}
	_, err := io.WriteString(s.in, reply)
	return err
}

func judge(ctx context.Context, address string) error {
	u, err := url.Parse(address)
	if err != nil {
		return policy.Unjudgeable(ctx, "a redirect or clone bundle", "has an address in a form that cannot be judged")
	}
	return policy.CheckRepositoryURL(ctx, "the redirect or clone bundle at", u)
}
