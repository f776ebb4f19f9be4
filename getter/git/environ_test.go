package git_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

func TestGitRunsInTheGivenEnvironment(t *testing.T) {
	server := serve(t, testserver.GitOptions{})
	repo := server.NewRepo("infra.git")
	repo.Commit("main", files{"main.tf": "a"})
	home := testserver.NewHome(t)
	home.Config("url."+repo.URL+".insteadOf", server.URL+"/alias")
	m := newMachine(t)
	m.env.Environ = home.Environ()
	m.gives(server.URL+"/alias", files{"main.tf": "a"})
}

func TestRepositoryTakesNoHook(t *testing.T) {
	repo := serve(t, testserver.GitOptions{}).NewRepo("infra.git")
	repo.Commit("main", files{"main.tf": "a"})
	client, err := modfetch.New(modfetch.Options{CacheDir: t.TempDir(), Getters: map[string]getter.Getter{"git": git.New(git.Options{NoPrompt: true})}})
	if err != nil {
		t.Fatal(err)
	}
	hook := &getter.Hook{BeforeUnpack: func(context.Context, getter.Download) error { return nil }}
	if _, err := client.Fetch(t.Context(), modfetch.Request{Source: "git::" + repo.URL, Dest: filepath.Join(t.TempDir(), "d"), Hook: hook}); !errors.Is(err, getter.ErrInvalid) {
		t.Errorf("a repository with a hook gave %v", err)
	}
}
