package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// git prints the body of a refusal as the remote's message, and modfetch repeats
// it.
func TestRemoteTextCannotSteerTheTerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	server := testserver.NewServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(w, "go away\x1b]0;title\a\u009b2J\u202e\n")
	}), testserver.Options{})

	p := s.run(1, "get", "--json", "--log-level=trace", "git::"+server.URL+"/infra.git", "dest")
	for name, text := range map[string]string{"output": p.stdout.String(), "error": p.stderr.String()} {
		if !strings.Contains(text, "go away") {
			t.Errorf("standard %s lacks the remote's message:\n%q", name, text)
		}
		if strings.ContainsAny(text, "\x1b\a\u009b\u202e") {
			t.Errorf("standard %s has a control character:\n%q", name, text)
		}
	}
}
