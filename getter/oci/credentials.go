package oci

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/modfetch/modfetch/internal/cliconfig"
	"github.com/modfetch/modfetch/internal/environ"
)

// A login is the outcome of a search for credentials. Its errors quote nothing
// that could be a secret.
type login struct {
	credential auth.Credential
	origin     string
	err        error
}

// findLogin looks in the address, then asks Options.Login, then reads the files.
func (g *Getter) findLogin(ctx context.Context, vars environ.Vars, addr address) login {
	u := addr.src.URL()
	if u.User != nil {
		password, _ := u.User.Password()
		return login{credential: auth.Credential{Username: u.User.Username(), Password: password}, origin: "the address"}
	}
	// Anyone may have written the address, and so chosen to do without TLS.
	ip, _ := netip.ParseAddr(u.Hostname()) // A name gives the zero address, which is not loopback.
	if addr.plain && !ip.IsLoopback() && u.Hostname() != "localhost" {
		return login{err: errors.New("stored credentials are not sent to another machine without TLS")}
	}
	if g.opts.Login != nil {
		user, password, err := g.opts.Login(ctx, addr.repo.Registry, addr.repo.Repository)
		if err != nil {
			return login{err: fmt.Errorf("looking up credentials failed: %w", err)}
		} else if user != "" || password != "" {
			return login{credential: auth.Credential{Username: user, Password: password}, origin: "the caller"}
		}
	}
	if g.opts.ConfigFiles != nil {
		return search(ctx, vars, cliconfig.OCI{DockerFiles: g.opts.ConfigFiles}, addr.repo.Registry, addr.repo.Repository)
	}
	tofu := cliconfig.Load(vars, cliconfig.OpenTofu)
	if tofu.OCI.DockerFiles == nil {
		tofu.OCI.DockerFiles = defaultConfigFiles(vars)
	}
	found := search(ctx, vars, tofu.OCI, addr.repo.Registry, addr.repo.Repository)
	if found.credential == auth.EmptyCredential && found.err == nil {
		found.err = errors.Join(tofu.Problems...)
	}
	return found
}

// defaultConfigFiles lists the files that variables name, then those that
// OpenTofu reads, in its order.
func defaultConfigFiles(vars environ.Vars) []string {
	var files []string
	add := func(dir, name string) {
		if dir != "" {
			files = append(files, filepath.Join(dir, name))
		}
	}
	home, _ := vars.Home() // Without a home there are fewer files.
	add(vars.Get("REGISTRY_AUTH_FILE"), "")
	add(vars.Get("DOCKER_CONFIG"), "config.json")
	if runtime.GOOS == "linux" {
		add(vars.Get("XDG_RUNTIME_DIR"), "containers/auth.json")
	}
	if runtime.GOOS != "linux" || vars.Get("XDG_CONFIG_HOME") == "" {
		add(home, ".config/containers/auth.json")
	}
	add(vars.Get("XDG_CONFIG_HOME"), "containers/auth.json")
	if vars.Get("DOCKER_CONFIG") == "" {
		add(home, ".docker/config.json")
	}
	add(home, ".dockercfg")
	return files
}

type config struct {
	Auths       map[string]authEntry `json:"auths"`
	CredHelpers map[string]string    `json:"credHelpers"`
	CredsStore  string               `json:"credsStore"`
}

type authEntry struct {
	Auth          string `json:"auth"`
	Username      string `json:"username"`
	Password      string `json:"password"`
	IdentityToken string `json:"identitytoken"`
	RegistryToken string `json:"registrytoken"`
}

// search takes the entry whose key is the longest prefix of the repository's name, and
// of equal ones the first. OpenTofu's blocks come before the files. A default helper
// or a credsStore has the empty key.
func search(ctx context.Context, vars environ.Vars, settings cliconfig.OCI, host, repository string) login {
	name := normalizeKey(host) + "/" + repository + "/"
	best, longest := func() login { return login{} }, -1
	consider := func(key string, get func() login) {
		key = normalizeKey(key)
		if len(key) > longest && (key == "" || strings.HasPrefix(name, key+"/")) {
			best, longest = get, len(key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(settings.Logins)) {
		if normalizeKey(key) != "" {
			consider(key, func() login { return blockLogin(ctx, vars, settings.Logins[key], host) })
		}
	}
	if settings.DefaultHelper != "" {
		consider("", func() login { return askHelper(ctx, vars, settings.DefaultHelper, host) })
	}
	var unreadable error
	for _, path := range settings.DockerFiles {
		c, err := readConfig(path)
		unreadable = cmp.Or(unreadable, err)
		for _, key := range slices.Sorted(maps.Keys(c.CredHelpers)) {
			if helper := c.CredHelpers[key]; key != "" && helper != "" {
				consider(key, func() login { return askHelper(ctx, vars, helper, host) })
			}
		}
		for _, key := range slices.Sorted(maps.Keys(c.Auths)) {
			// Docker leaves an empty entry for each login that a helper holds.
			if entry := c.Auths[key]; normalizeKey(key) != "" && entry != (authEntry{}) {
				consider(key, func() login { return entry.login(path) })
			}
		}
		if c.CredsStore != "" {
			consider("", func() login { return askHelper(ctx, vars, c.CredsStore, host) })
		}
	}
	found := best()
	found.err = cmp.Or(found.err, unreadable)
	return found
}

func blockLogin(ctx context.Context, vars environ.Vars, block *cliconfig.OCILogin, host string) login {
	if block.Helper != "" {
		return askHelper(ctx, vars, block.Helper, host)
	}
	credential := auth.Credential{Username: block.Username, Password: block.Password, AccessToken: block.AccessToken, RefreshToken: block.RefreshToken}
	return login{credential: credential, origin: "the oci_credentials block"}
}

// normalizeKey returns HOST or HOST/PATH. In the old spelling of a key, a URL, the
// path is the API's and names no repository.
func normalizeKey(key string) string {
	_, rest, isURL := strings.Cut(key, "://")
	if isURL {
		key, _, _ = strings.Cut(rest, "/")
	}
	host, path, _ := strings.Cut(strings.ToLower(key), "/")
	host = strings.TrimSuffix(host, ":443")
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		host = "docker.io"
	}
	return strings.TrimSuffix(host+"/"+path, "/")
}

func readConfig(path string) (config, error) {
	data, err := os.ReadFile(path) //nolint:gosec // The user names it.
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(data)) == 0 {
		return config{}, nil
	} else if err != nil {
		return config{}, fmt.Errorf("a credentials file cannot be read: %w", err)
	}
	var c config
	err = json.Unmarshal(data, &c)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return config{}, fmt.Errorf("%s is not valid JSON, at line %d", path, 1+bytes.Count(data[:syntax.Offset], []byte("\n")))
	} else if err != nil {
		return config{}, fmt.Errorf("%s does not have the format of Docker's config.json", path)
	}
	return c, nil
}

func (e authEntry) login(path string) login {
	credential := auth.Credential{Username: e.Username, Password: e.Password, RefreshToken: e.IdentityToken, AccessToken: e.RegistryToken}
	if e.Auth != "" {
		pair, err := base64.StdEncoding.DecodeString(e.Auth)
		var ok bool
		// `echo USER:PASSWORD | base64` leaves a line ending in it.
		credential.Username, credential.Password, ok = strings.Cut(strings.TrimRight(string(pair), "\r\n"), ":")
		if err != nil || !ok {
			return login{err: fmt.Errorf(`the "auth" of this registry in %s is not USER:PASSWORD in base64`, path)}
		}
	}
	return login{credential: credential, origin: path}
}

// askHelper runs a Docker credential helper. oras can too, but lets it write to
// this process's standard error.
func askHelper(ctx context.Context, vars environ.Vars, helper, host string) login {
	program := "docker-credential-" + helper
	if strings.ContainsAny(helper, `/\`) {
		return login{err: fmt.Errorf("%q is not the name of a credential helper", helper)}
	}
	if normalizeKey(host) == "docker.io" {
		host = "https://index.docker.io/v1/"
	}
	cmd := exec.CommandContext(ctx, program, "get") //nolint:gosec // The user's own configuration names it.
	cmd.Env, cmd.Stdin, cmd.WaitDelay = vars, strings.NewReader(host), time.Second
	out, err := cmd.Output()
	var answer struct{ Username, Secret string }
	isAnswer := json.Unmarshal(out, &answer) == nil
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case exited && bytes.Contains(out, []byte("credentials not found")):
		return login{}
	case exited && isAnswer:
		return login{err: fmt.Errorf("%s failed: %w", program, err)}
	case exited: // The protocol puts a helper's complaint on its standard output.
		return login{err: fmt.Errorf("%s failed: %.300q", program, cmp.Or(string(bytes.TrimSpace(out)), string(bytes.TrimSpace(exit.Stderr)), exit.String()))}
	case err != nil && !errors.Is(err, exec.ErrWaitDelay): // An agent that it started may keep its output open.
		return login{err: fmt.Errorf("the credential helper cannot be run: %w", err)}
	case !isAnswer:
		return login{err: fmt.Errorf("%s gave an answer that is not JSON", program)}
	case answer.Username == "<token>":
		return login{credential: auth.Credential{RefreshToken: answer.Secret}, origin: program}
	}
	return login{credential: auth.Credential{Username: answer.Username, Password: answer.Secret}, origin: program}
}
