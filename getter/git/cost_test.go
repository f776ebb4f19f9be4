package git_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// monorepo has 20 modules of 5 files at v1. At v2, one file has one more line.
func monorepo(server *testserver.GitServer) *testserver.Repo {
	tree := files{"unwanted/big": noise(0, 100<<10)}
	for i := range 100 {
		tree[fmt.Sprintf("modules/m%02d/f%d.tf", i/5, i%5)] = noise(byte(i+1), 2<<10)
	}
	tree["modules/m00/f0.tf"] = noise(200, 100<<10)
	repo := server.NewRepo("mono.git")
	repo.Tag("v1", repo.Commit("main", tree))
	repo.Tag("v2", repo.Commit("main", files{"modules/m00/f0.tf": tree["modules/m00/f0.tf"] + "one more\n"}))
	return repo
}

func TestFortyCallsMakeOneClone(t *testing.T) {
	server := serve(t, testserver.GitOptions{})
	repo := monorepo(server)
	processes := testserver.CountGit(t)
	m := newMachine(t)
	var jobs []*getter.Job
	for i := range 40 {
		jobs = append(jobs, &getter.Job{
			Source: parse(t, fmt.Sprintf("%s?ref=v%d", repo.URL, 1+i%2)),
			Paths:  []string{fmt.Sprintf("modules/m%02d", i/2)},
			Tree:   stage.New(nil, stage.Limits{}),
		})
	}
	must(t, git.New(git.Options{}).Fetch(t.Context(), m.env, jobs))
	for _, job := range jobs {
		if got := job.Tree.(*stage.Tree).Package().Listing; job.Err != nil || len(got) != 5 || len(got.Under(job.Paths[0])) != 5 {
			t.Fatalf("%s: %d files, %v", job.Paths, len(got), job.Err)
		}
	}
	// One request each brings the history, the trees and the files.
	bodies := fetches(server)
	if len(bodies) != 3 || strings.Count(strings.Join(bodies, ""), "filter tree:0") != 1 || len(server.Requests()) != 8 {
		t.Errorf("%d of %d requests asked for objects, want 3 of 8", len(bodies), len(server.Requests()))
	}
	if calls := len(processes.Calls()); calls > 10 {
		t.Errorf("git ran %d times:\n%s", calls, processes)
	}
	if blobs := m.objects("blob"); len(blobs) != 101 || blobs[repo.RevParse("v1:unwanted/big")] {
		t.Errorf("%d files were moved, want the 101 that were asked for", len(blobs))
	}
}

func TestRequestsAndProcesses(t *testing.T) {
	server := serve(t, testserver.GitOptions{})
	repo := monorepo(server)
	v1 := repo.RevParse("v1")
	processes := testserver.CountGit(t)
	warm := newMachine(t)
	for _, test := range []struct {
		name, address, pin  string
		machine             *machine
		requests, processes int
	}{
		{"empty cache", "?ref=v1", "", warm, 6, 7},
		{"nothing new", "?ref=v1", "", warm, 2, 7},
		{"locked and cached", "//modules/m01?ref=v1", v1, warm, 0, 3},
		{"depth", "?ref=v1&depth=1", "", newMachine(t), 5, 5},
		{"locked", "?ref=v1", v1, newMachine(t), 2, 3},
		{"locked subdirectory", "//modules/m01?ref=v1", v1, newMachine(t), 4, 7},
	} {
		server.Reset()
		processes.Reset()
		_, err := test.machine.get(repo.URL+test.address, test.pin)
		must(t, err)
		if requests, calls := len(server.Requests()), len(processes.Calls()); requests > test.requests || calls != test.processes {
			t.Errorf("%s: %d requests and %d processes, want %d and %d:\n%s", test.name, requests, calls, test.requests, test.processes, processes)
		}
	}
}

func TestTheNextTagCostsATenth(t *testing.T) {
	t.Parallel()
	server := serve(t, testserver.GitOptions{})
	repo := monorepo(server)
	for _, depth := range []string{"0", "1"} {
		m := newMachine(t)
		var moved []int64
		for _, tag := range []string{"v1", "v2"} {
			server.Reset()
			_, err := m.get(repo.URL + "?ref=" + tag + "&depth=" + depth)
			must(t, err)
			moved = append(moved, server.Bytes())
		}
		// The changed file alone is a quarter, so it must come as a difference.
		if moved[1] > moved[0]/10 {
			t.Errorf("depth=%s: %d bytes after %d", depth, moved[1], moved[0])
		}
	}
}
