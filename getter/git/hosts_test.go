package git_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestARemotesRefusalLeavesTheCacheAlone(t *testing.T) {
	testserver.Require(t, "git", "sh")
	repo := testserver.NewRepo(t)
	release(repo)
	dir := t.TempDir()
	t.Setenv("GIT_SSH_COMMAND", "sh "+filepath.Join(dir, "host"))
	t.Setenv("GIT_SSH_VARIANT", "simple")
	const url = "git@forge.example.test:infra.git"
	serving := fmt.Sprintf("exec git upload-pack '%s'\n", repo.Dir)
	files{"host": serving}.Write(t, dir)
	m := newMachine(t)
	m.gives(url+"?ref=v1", version("v1"))
	repo.Commit("next", version("later"))
	// A repository that is discarded and fetched again has lost this ref.
	marks := files{}
	for _, cached := range m.repositories() {
		marks[filepath.Join(cached, "refs", "mark")] = repo.RevParse("v1^{commit}") + "\n"
	}
	for path, id := range marks {
		must(t, os.WriteFile(path, []byte(id), 0o600))
	}
	requireCache := func(after string) {
		t.Helper()
		for path := range marks {
			if _, err := os.Stat(path); err != nil {
				t.Fatalf("the cache was discarded after %q", after)
			}
		}
	}

	for _, test := range []struct {
		message string
		kind    error
		hint    string
	}{
		{"remote: TF401019: The Git repository with name or identifier infra does not exist or you do not have permissions.", fault.ErrMaybeHidden, "have access"},
		{"ERROR: Repository not found.", fault.ErrMaybeHidden, "have access"},
		{"remote: ERROR: The project you were looking for could not be found or you don't have permission to view it.", fault.ErrMaybeHidden, "have access"},
		{"The requested repository either does not exist or you do not have access.", fault.ErrMaybeHidden, "have access"},
		{"Gitea: Cannot find repository: acme/infra", fault.ErrMaybeHidden, "have access"},
		{"FATAL: R any infra me DENIED by fallthru", fault.ErrMaybeHidden, "have access"},
		{"ERROR: The `acme' organization has enabled or enforced SAML SSO. To access\nthis repository, you must use the HTTPS remote", getter.ErrAuth, "single sign-on"},
		{"ERROR: The repository owner has an IP allow list enabled", getter.ErrAuth, "IP addresses"},
		{"remote: ERROR: You are not allowed to download code from this project.", getter.ErrAuth, "ask its owner"},
		{"Access denied: User: arn:aws:iam::1:user/ci is not authorized to perform: codecommit:GitPull", getter.ErrAuth, "ask its owner"},
		{"Gitea: Public (Deploy) Key: 1:ci is not authorized to read acme/infra.", getter.ErrAuth, "ask its owner"},
		{"remote: write error: No space left on device", nil, "refused the connection"},
		{"something that no host has said before", nil, "refused the connection"},
		{"fatal: bad object refs/heads/x", nil, ""},
		{"", nil, "did not say why"},
	} {
		files{"message": test.message + "\n", "host": fmt.Sprintf("cat '%s/message' >&2; exit 1\n", dir)}.Write(t, dir)
		for _, pin := range []string{"", repo.RevParse("next")} {
			err := m.failure(url+"?ref=next", test.kind, test.hint, pin)
			if errors.Is(err, getter.ErrNotFound) != errors.Is(test.kind, fault.ErrMaybeHidden) || errors.Is(err, getter.ErrIntegrity) {
				t.Errorf("%q has the wrong kind", describe(err))
			}
			requireCache(test.message)
		}
	}

	// A host that speaks nonsense, always or just once.
	files{"host": "echo 'Welcome to the forge'\n"}.Write(t, dir)
	m.fails(url+"?ref=next", nil, "protocol error")
	files{"host": fmt.Sprintf("mkdir '%s/once' 2>/dev/null && exec echo 'Welcome to the forge'\n%s", dir, serving)}.Write(t, dir)
	m.gives(url+"?ref=next", version("later"))
	requireCache("nonsense")
}

func TestOnlyAMissingRepositoryMayBeHidden(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{})
	repo := server.NewRepo("infra.git")
	_, v1 := release(repo)
	m := newMachine(t)
	m.fails(server.RepoURL("absent.git"), fault.ErrMaybeHidden, "have access", v1)
	for _, err := range []error{m.failure(repo.URL+"?ref=v9", getter.ErrNotFound, ""), m.failure(repo.URL, getter.ErrNotFound, "", strings.Repeat("5", 40))} {
		if errors.Is(err, fault.ErrMaybeHidden) {
			t.Errorf("the repository answered, but %q may be hidden", err)
		}
	}
}

func TestDamageThatOnlyAFetchMeetsIsStillRepaired(t *testing.T) {
	t.Parallel()
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git")
	release(repo)
	m := newMachine(t)
	m.gives(repo.URL, version("main"))
	for _, cached := range m.repositories() {
		files{"packed-refs": "not a list of refs\n"}.Write(t, cached)
	}
	repo.Commit("main", version("later"))
	m.gives(repo.URL, version("later"))
}

func TestAURLWithoutItsSchemeGetsAHint(t *testing.T) {
	t.Parallel()
	testserver.Require(t, "git")
	newMachine(t).fails("forge.example.test/acme/net.git?ref=v1", getter.ErrNotFound, "try\ngit::https://forge.example.test/acme/net.git?ref=v1")
}
