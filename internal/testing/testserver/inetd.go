package testserver

import (
	"bytes"
	"context"
	"net"
	"os/exec"
	"sync"
	"time"
)

// An inetd starts one process for each connection. Holding the listener here
// means that no port is guessed and no start-up is waited for.
type inetd struct {
	// Host is the address, such as "127.0.0.1:4321".
	Host string

	stop func()

	mu          sync.Mutex
	connections int
	stderr      bytes.Buffer
}

func (d *inetd) start(t T, env []string, program string, args ...string) {
	t.Helper()
	listener := listen(t)
	d.Host = listener.Addr().String()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			cmd := exec.CommandContext(ctx, program, args...)
			cmd.Env, cmd.WaitDelay = env, time.Second
			running.Go(func() { d.serve(conn, cmd) })
		}
	})
	d.stop = func() {
		_ = listener.Close()
		cancel()
		running.Wait()
	}
	t.Cleanup(d.stop)
}

func (d *inetd) serve(conn *net.TCPConn, cmd *exec.Cmd) {
	defer func() { _ = conn.Close() }()
	d.mu.Lock()
	d.connections++
	d.mu.Unlock()
	socket, err := conn.File()
	if err != nil {
		_, _ = inetdLog{d}.Write([]byte(err.Error()))
		return
	}
	defer func() { _ = socket.Close() }()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = socket, socket, inetdLog{d}
	_ = cmd.Run() // refusing a client is no failure of the server's
}

// Close stops the server early: later connections are refused.
func (d *inetd) Close() { d.stop() }

// Connections is how many clients have connected.
func (d *inetd) Connections() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.connections
}

// Log is what the server has printed, for a test's failure message.
func (d *inetd) Log() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.stderr.String()
}

type inetdLog struct{ d *inetd }

func (l inetdLog) Write(p []byte) (int, error) {
	l.d.mu.Lock()
	defer l.d.mu.Unlock()
	return l.d.stderr.Write(p)
}

// A Daemon serves repositories as git://.
type Daemon struct {
	inetd
	host
}

// NewDaemon starts git daemon. Of opts, it uses Root and NoFilter.
func NewDaemon(t T, opts GitOptions) *Daemon {
	t.Helper()
	d := &Daemon{host: newHost(t, opts.Root)}
	d.start(t, gitEnviron(opts.settings()...),
		"git", "daemon", "--inetd", "--export-all", "--log-destination=stderr", "--base-path="+d.Root)
	d.base = "git://" + d.Host
	return d
}
