package registry

import (
	"errors"
	"net/http"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cliconfig"
)

// noNetwork fails the test at any request, and sends none.
type noNetwork struct{ t *testing.T }

func (n noNetwork) RoundTrip(request *http.Request) (*http.Response, error) {
	n.t.Errorf("asked for %s", request.URL)
	return nil, errors.ErrUnsupported
}

func TestGenericHostsAreNeverContacted(t *testing.T) {
	client := &http.Client{Transport: noNetwork{t}}
	for _, host := range []string{"localterraform.com", "localtofu.com", "localterraform.com:8443"} {
		s := &service{serviceKey: serviceKey{host: host}}
		if err := s.findBase(t.Context(), client, &cliconfig.Config{}); !errors.Is(err, getter.ErrInvalid) {
			t.Errorf("%s without a host block: got %v", host, err)
		}
		config := &cliconfig.Config{ModuleServices: map[string]string{host: "https://registry.example.test/v1/"}}
		if err := s.findBase(t.Context(), client, config); err != nil || s.base.Host != "registry.example.test" {
			t.Errorf("%s with a host block: got %v, %v", host, s.base, err)
		}
	}
}
