package registry

import (
	"context"
	"errors"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/cliconfig"
	"github.com/modfetch/modfetch/internal/environ"
)

const (
	tokenPrefix             = "TF_TOKEN_"
	terragruntTokenVariable = "TG_TF_REGISTRY_TOKEN"
	terragruntHostVariable  = "TG_TF_DEFAULT_REGISTRY_HOST"
)

// findToken sets the service's token, if there is one.
func (s *service) findToken(ctx context.Context, vars environ.Vars, given map[string]string, config *cliconfig.Config) error {
	token, found := s.storedToken(vars, given, config)
	if !found && config.Helper != nil {
		var err error
		token, err = config.Helper.Token(ctx, s.host)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			// The tools carry on too, since the module may be public.
			s.problems = append(s.problems, err)
		}
	}
	s.token = strings.TrimSpace(token)
	if !httpguts.ValidHeaderFieldValue(s.token) {
		return getter.Errorf(getter.ErrInvalid, "the token for %s holds a line break or another control character", s.host)
	}
	return nil
}

// storedToken looks where no program has to run. After the caller's own tokens,
// the order is that of the tools and of Terragrunt.
func (s *service) storedToken(vars environ.Vars, given map[string]string, config *cliconfig.Config) (token string, found bool) {
	for host, token := range given {
		if cliconfig.CanonicalHost(host) == s.host && token != "" {
			return token, true
		}
	}
	// Both tools stop at a variable or a block even if it holds no token.
	stopsAtEmpty := s.tool == cliconfig.Terraform || s.tool == cliconfig.OpenTofu
	variable, token := environmentToken(vars, s.host)
	switch {
	case token != "":
		return token, true
	case variable != "" && stopsAtEmpty:
		s.emptyVariable = variable
		return "", true
	}
	if token, ok := config.Tokens[s.host]; token != "" || ok && stopsAtEmpty {
		return token, true
	}
	if token := vars.Get(terragruntTokenVariable); token != "" && s.terragrunt {
		return token, true
	}
	return "", false
}

// environmentToken returns the name and value of TF_TOKEN_<host>, where "_"
// stands for a dot and "__" for a dash. The name is "" if there is none.
func environmentToken(vars environ.Vars, host string) (variable, token string) {
	spelling := strings.NewReplacer("__", "-", "_", ".")
	for _, setting := range vars.All() {
		name, value, _ := strings.Cut(setting, "=")
		if rest, ok := strings.CutPrefix(name, tokenPrefix); ok && cliconfig.CanonicalHost(spelling.Replace(rest)) == host {
			variable, token = name, value
		}
	}
	return variable, token
}

func (s *service) tokenHint() string {
	switch {
	case s.token != "":
		return "the token for " + s.host + " may have expired, or may not cover this " + s.subject()
	case s.emptyVariable != "":
		return s.emptyVariable + " is set but empty, which hides any other token; set it or unset it"
	}
	hint := "log in with `terraform login " + s.host + "` or `tofu login " + s.host + "`"
	if s.terragrunt {
		return hint + ", or set " + terragruntTokenVariable
	}
	if !strings.Contains(s.host, ":") {
		hint += ", or set " + tokenPrefix + strings.NewReplacer(".", "_", "-", "__").Replace(s.host)
	}
	return hint
}

// withProblems names what was wrong with the configuration again, if it may be
// why a request failed: a file that was left out may hold a token or a host block.
func (s *service) withProblems(err error) error {
	if errors.Is(err, getter.ErrInvalid) {
		return err
	}
	for _, problem := range s.problems {
		err = getter.WithHint(err, "this may be the cause: "+problem.Error())
	}
	return err
}
