package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/modfetch/modfetch/cmd/modfetch/internal/cli"
	"github.com/modfetch/modfetch/cmd/modfetch/internal/collector"
	"github.com/modfetch/modfetch/cmd/modfetch/internal/output"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/server"
)

const (
	defaultListen = "127.0.0.1:8080"
	tokenVariable = "MODFETCH_SERVE_TOKEN"
	// minTokenLength is that of a random token which cannot be guessed from a signature.
	minTokenLength = 16
)

// serveSettings are the values of the flags of serve.
type serveSettings struct {
	listen            string
	url               *url.URL
	certFile, keyFile string
	tokenFile         string
	configDir         string
	maxRequests       int
}

func (a *app) serveCommand() *cobra.Command {
	return cli.Command(&cobra.Command{
		Use: "serve MIRROR", RunE: withContext(a.serve),
		Short: "Serve a mirror to Terraform, OpenTofu, git and modfetch",
		Long: `
MIRROR is a directory or a bucket, and is only read. With the two files that
--write-config writes, unmodified tools get their registry modules, providers
and git sources from it. They take providers from a server only over HTTPS.

To demand a token, use --token-file or set $` + tokenVariable + `.`,
		Example: `
modfetch serve /mnt/usb --write-config conf &
export TF_CLI_CONFIG_FILE=$PWD/conf/cli.tfrc GIT_CONFIG_GLOBAL=$PWD/conf/gitconfig
tofu init

# For other machines.
modfetch serve gs://bucket/mirror --listen :443 --tls-cert cert.pem --tls-key key.pem`,
	}, a.flags.serve.flags(), a.flags.transferring())
}

func (s *serveSettings) flags() cli.Section {
	checkListen := func(text string) error {
		if _, _, err := net.SplitHostPort(text); err != nil || looksLikeAddress(text) {
			return errors.New("want HOST:PORT, or :PORT for every address of this machine")
		}
		return nil
	}
	setURL := func(text string) (err error) {
		s.url, err = server.ParseURL(text)
		return err
	}
	return ownFlags(withEnv(
		cli.Flag{Name: "listen", Usage: "Where to listen; port 0 picks a free one (default: " + defaultListen + ")", Value: cli.Text(&s.listen, "HOST:PORT", checkListen)},
		cli.Flag{Name: "url", Usage: "The address at which clients reach the server (default: from --listen)", Value: cli.Value{Placeholder: "URL", Store: setURL}},
		cli.Flag{Name: "tls-cert", Usage: "Speak HTTPS, with this PEM certificate and its chain", Value: cli.Text(&s.certFile, "FILE", checkPath)},
		cli.Flag{Name: "tls-key", Usage: "The certificate's private key, as PEM", Value: cli.Text(&s.keyFile, "FILE", checkPath)},
		cli.Flag{Name: "token-file", Usage: "Demand the token that this file holds", Value: cli.Text(&s.tokenFile, "FILE", checkPath)},
		cli.Flag{Name: "write-config", Usage: "Once listening, write cli.tfrc and gitconfig here, and keep them up to date", Value: cli.Text(&s.configDir, "DIR", checkPath)},
		cli.Flag{Name: "max-requests", Usage: fmt.Sprintf("How many requests to answer at once; others wait (default: %d)", server.DefaultMaxRequests), Value: cli.Count(&s.maxRequests)},
	)...)
}

func (a *app) serve(ctx context.Context, operands []string) error {
	if len(operands) != 1 {
		return a.usageError("name one mirror to serve: a directory, or a prefix of a GCS or S3 bucket")
	}
	collector.TuneForServer()
	m, err := a.openMirror(operands[0])
	if err != nil {
		return err
	}
	flags := a.flags.serve
	token, tokenErr := flags.token()
	certificate, certificateErr := flags.certificate()
	if err := errors.Join(tokenErr, certificateErr); err != nil {
		return err
	}
	listen := cmp.Or(flags.listen, defaultListen)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
	if err != nil {
		return hint.With(err, "choose another address with --listen")
	}
	defer listener.Close()

	log := a.console.ServerLog()
	defer log.Flush()
	host, _, _ := net.SplitHostPort(listen) // It has been checked.
	reader, _ := hidden.Get[*mirrorformat.Reader](m)
	options := server.Options{
		Store: reader.Store, URL: cmp.Or(flags.url, server.DefaultURL(host, listener, certificate)),
		Certificate: certificate, Token: token, MaxRequests: flags.maxRequests,
		StallTimeout: a.flags.client.StallTimeout, Limits: a.flags.client.Limits,
		RetryTimeout: a.flags.client.RetryTimeout, Logger: a.serverLogger(log),
	}
	s, err := server.New(ctx, options)
	if err != nil {
		return fmt.Errorf("mirror %s: %w", m, err)
	}
	contents, err := s.Contents(ctx)
	if err != nil {
		return err
	}
	if flags.configDir != "" {
		if err := s.WriteConfig(flags.configDir, contents); err != nil {
			return fmt.Errorf("writing the configuration: %w", err)
		}
		keeping, stopKeeping := context.WithCancel(ctx)
		var keeper sync.WaitGroup
		keeper.Go(func() { s.KeepConfig(keeping, flags.configDir) })
		defer keeper.Wait()
		defer stopKeeping()
	}
	start := output.ServerStart{
		Mirror: m.String(), URL: options.URL.String(), Listening: listener.Addr().String(), Contents: contents,
		ConfigDir: flags.configDir, Warnings: append(a.report.Warnings, flags.warnings(options, listener)...),
	}
	a.report.Warnings = nil // They would not be printed before the server stops.
	if certificate != nil && bytes.Equal(certificate.Leaf.RawIssuer, certificate.Leaf.RawSubject) {
		start.SelfSigned = flags.certFile
	}
	log.Flush()
	a.console.ServerStarted(start)
	return s.Serve(ctx, listener)
}

// serverLogger shows the access log, unless the flags say otherwise.
func (a *app) serverLogger(out io.Writer) hclog.Logger {
	level := "info"
	if a.flags.style.Quiet {
		level = "warn"
	}
	return hclog.New(&hclog.LoggerOptions{Level: hclog.LevelFromString(cmp.Or(a.flags.logLevel, level)), Output: out})
}

// token returns the token, or "" if none is demanded. An empty one is refused, since
// a secret that failed to arrive must not leave the server open.
func (s *serveSettings) token() (string, error) {
	token, isSet := os.LookupEnv(tokenVariable)
	origin := "$" + tokenVariable
	if s.tokenFile != "" {
		data, err := os.ReadFile(s.tokenFile)
		if err != nil {
			// Without the path, which may be the token itself.
			return "", invalid("the file of --token-file cannot be read: "+errors.Unwrap(err).Error(), "name a file that holds the token")
		}
		token, isSet, origin = string(data), true, "the file of --token-file"
	}
	token = strings.TrimSpace(token)
	isOdd := func(r rune) bool { return r <= ' ' || r > '~' }
	if isSet && (token == "" || strings.ContainsFunc(token, isOdd)) {
		return "", invalid(origin+" does not hold a token, which is one word of printable ASCII", "make one with `openssl rand -hex 32`")
	}
	return token, nil
}

// certificate returns nil if the server is not to speak TLS.
func (s *serveSettings) certificate() (*tls.Certificate, error) {
	if s.certFile == "" && s.keyFile == "" {
		return nil, nil
	}
	if s.certFile == "" || s.keyFile == "" {
		return nil, invalid("--tls-cert and --tls-key go together", "give both; they may name one file")
	}
	certificate, err := tls.LoadX509KeyPair(s.certFile, s.keyFile)
	if err != nil {
		return nil, invalid("the certificate cannot be used: "+err.Error(), "--tls-cert and --tls-key take PEM files, and the key must not be encrypted")
	}
	return &certificate, nil
}

// warnings returns what is likely to go wrong with a server.
func (s *serveSettings) warnings(options server.Options, listener net.Listener) (warnings []string) {
	if options.Token != "" && len(options.Token) < minTokenLength {
		warnings = append(warnings, "the token is short enough to be guessed; make one with `openssl rand -hex 32`")
	}
	address, _ := listener.Addr().(*net.TCPAddr)
	if options.Token != "" && options.URL.Scheme == "http" && !address.IP.IsLoopback() {
		warnings = append(warnings, "without HTTPS, the token crosses the network in the clear")
	}
	// Under --url, a proxy may show another certificate.
	if options.Certificate != nil && s.url == nil && options.Certificate.Leaf.VerifyHostname(options.URL.Hostname()) != nil {
		warnings = append(warnings, "the certificate is not valid for "+options.URL.Hostname()+"; give --url an address that it is valid for")
	}
	return warnings
}
