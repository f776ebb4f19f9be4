package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/modfetch/modfetch/internal/testing/testserver"
)

const (
	toolServe      = "serve"
	toolFileServer = "file-server"
	// served is the state of a server that has already sent the archive once.
	served state = "200 clients"

	servedClients = 200
	// fileServerVariable makes this program the peer: a file server of that directory.
	fileServerVariable = "BENCH_FILE_SERVER"
)

// servingWorkloads have a mirror of one archive, which each client downloads many times.
func servingWorkloads(scale float64) []workload {
	one := func(name string, size, downloads int) workload {
		return workload{
			name: name, groups: []string{"serve"}, tools: []string{toolServe},
			roots: layout{{{origin: tarball{size}}}}, downloads: scaled(downloads, scale),
		}
	}
	return []workload{one("serve-small", 100e3, 100), one("serve-large", scaled(20e6, scale), 2)}
}

func servingTargets() (list []target) {
	for _, w := range servingWorkloads(1) {
		list = append(list, target{workload: w.name, state: served, goal: "80% of the rate of http.FileServer, with no error", judge: faster(0.8, toolFileServer)})
	}
	return list
}

// runAsFileServer never returns if this process was started to be the peer. That has a
// process of its own, as modfetch does.
func runAsFileServer() {
	dir := os.Getenv(fileServerVariable)
	if dir == "" {
		return
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		fmt.Fprintf(os.Stderr, "serving at http://%s\n", listener.Addr())
		err = http.Serve(listener, http.FileServer(http.Dir(dir)))
	}
	fmt.Fprintln(os.Stderr, "bench:", err)
	os.Exit(1)
}

// measureServing lets modfetch seed a mirror, and both servers send its archive in turn.
func (b *bench) measureServing(ctx context.Context, t testserver.T, w workload, all *results) {
	manifest := fmt.Sprintf("module \"archive\" {\n  source = %q\n}\n", b.offer(w.roots)[0].address)
	dir := testserver.Files{"modfetch.hcl": manifest}.Write(t, t.TempDir())
	b.servers.reset(shaping{})
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Dir, cmd.Env = dir, b.home.Environ(append(b.toolVars(), fileServerVariable+"=mirror")...)
		return cmd
	}
	for _, args := range [][]string{{"sync"}, {"mirror", "seed", "mirror"}} {
		if out, err := command(b.programs[ownProgram], args...).CombinedOutput(); err != nil {
			t.Fatalf("modfetch %q: %v\n%s", args, err, out)
		}
	}
	archives, _ := filepath.Glob(filepath.Join(dir, "mirror", "snapshots", "*.tar.gz")) // The pattern is sound.
	if len(archives) != 1 {
		t.Fatalf("the mirror has the archives %q, not one", archives)
	}
	content, err := os.ReadFile(archives[0])
	must(t, err)
	self, err := os.Executable()
	must(t, err)

	all.drop(w.name, toolServe)
	all.drop(w.name, toolFileServer)
	for range b.cfg.runs {
		for _, tool := range []string{toolServe, toolFileServer} {
			// Tools download from /packages/, which does more than /snapshots/.
			cmd, path := command(b.programs[ownProgram], "serve", "mirror", "--listen=127.0.0.1:0"), "/packages/"
			if tool == toolFileServer {
				cmd, path = command(self), "/snapshots/"
			}
			s, err := loadServer(ctx, cmd, filepath.Join(t.TempDir(), "log"), path+filepath.Base(archives[0]), content, w.downloads)
			must(t, context.Cause(ctx))
			key := caseKey{w.name, tool, served}
			all.add(key, s, err)
			if err != nil {
				fmt.Fprintf(b.progress, "%s: FAILED: %v\n", key, err)
			} else {
				fmt.Fprintf(b.progress, "%s: %s, %s, %d requests\n", key, seconds(s.Seconds), size(s.Bytes), s.Requests)
			}
		}
	}
}

// loadServer starts a server, and times the clients. Its log goes to a file.
func loadServer(ctx context.Context, server *exec.Cmd, logPath, path string, content []byte, downloads int) (sample, error) {
	log, err := os.Create(logPath)
	if err != nil {
		return sample{}, err
	}
	defer log.Close()
	server.Stderr = log
	if err := server.Start(); err != nil {
		return sample{}, err
	}
	defer func() { _ = errors.Join(server.Process.Kill(), server.Wait()) }() // It has nothing to save.
	base, err := announcedURL(ctx, logPath)
	if err == nil {
		err = downloadAtOnce(ctx, base+path, content, 1, 1)
	}
	if err != nil {
		return sample{}, err
	}
	began := time.Now()
	err = downloadAtOnce(ctx, base+path, content, servedClients, downloads)
	requests, peak := servedClients*downloads, highWater(server.Process.Pid)
	return sample{
		Seconds: time.Since(began).Seconds(), Requests: requests, Bytes: int64(requests) * int64(len(content)),
		Memory: peak, MemoryWithChildren: peak,
	}, err
}

func announcedURL(ctx context.Context, logPath string) (string, error) {
	announcement := regexp.MustCompile(`(?m)^serving .*at (http://\S+)\n`)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		log, err := os.ReadFile(logPath)
		if match := announcement.FindSubmatch(log); match != nil {
			return string(match[1]), nil
		}
		if err != nil || ctx.Err() != nil || time.Now().After(deadline) {
			return "", errors.Join(fmt.Errorf("the server did not start: %s", log), err)
		}
	}
}

// downloadAtOnce has each client download from url on a connection of its own, and fails
// unless all get the content every time.
func downloadAtOnce(ctx context.Context, url string, content []byte, clients, downloads int) error {
	want := crc32.ChecksumIEEE(content)
	running, ctx := errgroup.WithContext(ctx)
	for range clients {
		running.Go(func() error {
			transport, buffer := &http.Transport{DisableCompression: true}, make([]byte, 64<<10)
			defer transport.CloseIdleConnections()
			for range downloads {
				request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
				if err != nil {
					return err
				}
				response, err := transport.RoundTrip(request)
				if err != nil {
					return err
				}
				sum := crc32.NewIEEE()
				n, err := io.CopyBuffer(sum, response.Body, buffer)
				response.Body.Close()
				if err != nil || response.StatusCode != http.StatusOK || sum.Sum32() != want {
					return errors.Join(fmt.Errorf("a client got %s with %d bytes that are not the archive's", response.Status, n), err)
				}
			}
			return nil
		})
	}
	return running.Wait()
}
