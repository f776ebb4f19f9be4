package e2e

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/modfetch/modfetch/internal/testing/testgcs"
	"github.com/modfetch/modfetch/internal/testing/testregistry"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// Every secret below holds this word.
const secret = "medlar4471quay"

// A guarded source needs a secret to be fetched.
type guarded struct {
	source string
	// server can be made to refuse it.
	server *testserver.Server
	// absent is a source with the same secret that does not exist.
	absent string
	env    []string
	// more are other spellings of the secret.
	more []string
}

var guardedSources = map[string]func(t *testing.T, files testserver.Files) guarded{
	"git password": func(t *testing.T, files testserver.Files) guarded { return guardedGit(t, "me", secret, files) },
	"git token":    func(t *testing.T, files testserver.Files) guarded { return guardedGit(t, secret, "", files) },
	"ssh key": func(t *testing.T, files testserver.Files) guarded {
		testserver.Require(t, "ssh", "ssh-keygen", "sshd")
		server := testserver.NewSSHServer(t, testserver.GitOptions{})
		server.NewRepo("m.git").Commit("main", files)
		key, err := os.ReadFile(server.KeyFile)
		must(t, err)
		query := "?sshkey=" + url.QueryEscape(server.KeyParam())
		return guarded{
			source: "git::" + server.RepoURL("m.git") + query, absent: "git::" + server.RepoURL("absent.git") + query,
			env:  []string{"GIT_SSH_COMMAND=" + server.CommandWithoutKey},
			more: []string{strings.Split(string(key), "\n")[3], server.KeyParam()[200:260], query[200:260]},
		}
	},
	"http password": func(t *testing.T, files testserver.Files) guarded {
		server := testserver.NewFileServer(t, nil, testserver.Options{User: "me", Password: secret})
		return guarded{source: testserver.WithAuth(server.Put("m.tar", tarOf(t, files)), "me", secret), server: server.Server}
	},
	"netrc": func(t *testing.T, files testserver.Files) guarded {
		server := testserver.NewFileServer(t, nil, testserver.Options{User: "me", Password: secret})
		dir := testserver.Files{"netrc": "machine 127.0.0.1 login me password " + secret}.Write(t, t.TempDir())
		return guarded{source: server.Put("m.tar", tarOf(t, files)), server: server.Server, env: []string{"NETRC=" + dir + "/netrc"}}
	},
	"signed URL": func(t *testing.T, files testserver.Files) guarded {
		server := testserver.NewFileServer(t, nil, testserver.Options{})
		return guarded{source: server.Put("m.tar", tarOf(t, files)) + "?X-Amz-Signature=" + secret + "&token=" + secret, server: server.Server}
	},
	"proxy password": func(t *testing.T, files testserver.Files) guarded {
		server, proxy := testserver.NewFileServer(t, nil, testserver.Options{}), testserver.NewProxy(t)
		server.Put("m.tar", tarOf(t, files))
		proxy.Route("files.example.test", server.Host)
		address := testserver.WithAuth(proxy.URL, "me", secret)
		return guarded{source: "http://files.example.test/m.tar", server: proxy.Server, env: append(proxy.Vars(), "HTTP_PROXY="+address, "http_proxy="+address)}
	},
	"registry token and location": func(t *testing.T, files testserver.Files) guarded {
		location, modules := guardedGit(t, "me", secret, files), testregistry.New(t, testregistry.Options{Token: secret})
		modules.Add("acme/m/null", "1.0.0", location.source)
		return guarded{source: testregistry.Host + "/acme/m/null", server: location.server, env: []string{"TF_CLI_CONFIG_FILE=" + modules.ConfigFile(t)}}
	},
	"gcs token": func(t *testing.T, files testserver.Files) guarded {
		server := testgcs.New(t, testgcs.Options{Token: secret})
		server.Put("bucket", "m/main.tf", files["main.tf"])
		return guarded{source: "gcs::https://www.googleapis.com/storage/v1/bucket/m", server: server.Server, env: server.Vars()}
	},
	"s3 keys": func(t *testing.T, files testserver.Files) guarded {
		store, data := s3mem.New(), files["main.tf"]
		must(t, store.CreateBucket("bucket"))
		_, err := store.PutObject("bucket", "m/main.tf", map[string]string{}, strings.NewReader(data), int64(len(data)), nil)
		must(t, err)
		server := testserver.NewServer(t, gofakes3.New(store).Server(), testserver.Options{})
		keys := "?aws_access_key_id=i" + secret + "&aws_access_key_secret=" + secret + "&aws_access_token=t" + secret
		return guarded{source: "s3::" + server.URL + "/bucket/m" + keys, server: server}
	},
}

func guardedGit(t *testing.T, user, password string, files testserver.Files) guarded {
	server := testserver.NewGitServer(t, testserver.GitOptions{User: user, Password: password})
	repo := server.NewRepo("m.git")
	repo.Commit("main", files)
	return guarded{source: "git::" + testserver.WithAuth(repo.URL, user, password), server: server.Server}
}

func TestSecretsLeaveNoTrace(t *testing.T) {
	files := testserver.Files{"main.tf": "# module\n"}
	for name, serve := range guardedSources {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			g, temp := serve(t, files), t.TempDir()
			shim := testserver.NewShim(t, "git")
			s.env = append(g.env, shim.Var(), "TMPDIR="+temp, "MODFETCH_LOG_LEVEL=trace", "MODFETCH_TOOL=tofu", "MODFETCH_ATTEMPTS=2")
			call := fmt.Sprintf("module \"m\" {\n  source = %q\n}\n", g.source)
			s.write(testserver.Files{"modfetch.hcl": call, "main.tf": call})

			var seen strings.Builder
			run := func(code int, args ...string) {
				t.Helper()
				p := s.run(code, args...)
				fmt.Fprintln(&seen, &p.stdout, &p.stderr)
			}
			run(0, "sync", "--json", "--keep-git")
			run(0, "tf", "--tree")
			run(0, "mirror", "seed", "mirror")
			run(0, "cache", "list", "--json")
			s.wantFiles(".terraform/modules/m", files)
			fmt.Fprintln(&seen, testserver.ReadFiles(t, s.cache))

			must(t, os.RemoveAll(s.cache))
			if g.server == nil {
				run(1, "get", g.absent, "other")
			}
			for _, fault := range []testserver.Fault{{Status: 403}, {Reset: true}} {
				if g.server != nil {
					g.server.Heal()
					g.server.Inject(fault)
					run(1, "sync", "--update", "--json")
				}
			}

			written := testserver.ReadFiles(t, s.dir)
			// Terraform downloads again unless its list has each address as written.
			for _, quoting := range []string{"modfetch.hcl", "main.tf", ".terraform/modules/modules.json"} {
				delete(written, quoting)
			}
			fmt.Fprintln(&seen, shim, written, testserver.ReadFiles(t, s.cache), testserver.ReadFiles(t, s.home.Dir), testserver.ReadFiles(t, temp))
			for _, spelling := range append(g.more, secret, basic("me:"+secret), basic(secret+":")) {
				if at := strings.Index(seen.String(), spelling); at >= 0 {
					t.Errorf("the secret is in: %q", seen.String()[max(at-200, 0):at+len(spelling)])
				}
			}
		})
	}
}

func basic(login string) string { return base64.StdEncoding.EncodeToString([]byte(login)) }
