package testserver

import (
	"bufio"
	"io"
	"net"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// An SSHDaemon is an sshd that listens by itself, since only such a one obeys MaxStartups.
// Clients reach it through a relay, which counts them.
type SSHDaemon struct {
	// Options, added to a command of the [SSHServer], lead it here.
	Options string

	mu     sync.Mutex
	open   int
	counts SSHCounts
}

// SSHCounts are what a daemon has seen.
type SSHCounts struct {
	Connections, MostAtOnce int
	// Refused is how many connections sshd ended without a greeting.
	Refused int
}

// Listen starts a daemon with the server's keys and repositories. maxStartups may be empty
// for sshd's default.
func (s *SSHServer) Listen(maxStartups string) *SSHDaemon {
	t := s.t
	t.Helper()
	address := startSSHD(t, s.configFile, maxStartups)
	relay := listen(t)
	_, port, _ := net.SplitHostPort(relay.Addr().String())
	_, knownPort, _ := net.SplitHostPort(s.Host)
	d := &SSHDaemon{Options: " -p " + port + " -o " + shellQuote("HostKeyAlias=[127.0.0.1]:"+knownPort)}
	t.Cleanup(func() { _ = relay.Close() })
	go func() {
		for {
			client, err := relay.Accept()
			if err != nil {
				return
			}
			go d.relay(client, address)
		}
	}()
	return d
}

// startSSHD returns the address once sshd listens there. sshd cannot choose a port itself.
func startSSHD(t T, configFile, maxStartups string) string {
	t.Helper()
	sshd, err := lookPath("sshd")
	check(t, err)
	free := listen(t)
	address := free.Addr().String()
	args := []string{"-D", "-e", "-f", configFile, "-o", "PidFile=none", "-o", "ListenAddress=" + address}
	if maxStartups != "" {
		args = append(args, "-o", "MaxStartups="+maxStartups)
	}
	cmd := exec.Command(sshd, args...)
	cmd.Env = gitEnviron()
	log, err := cmd.StderrPipe()
	check(t, err)
	check(t, free.Close())
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // It was killed.
	})
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); said.WriteString(lines.Text() + "\n") {
		if strings.HasPrefix(lines.Text(), "Server listening") {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return address
		}
	}
	t.Fatalf("testserver: sshd did not start:\n%s", &said)
	return ""
}

func (d *SSHDaemon) relay(client net.Conn, address string) {
	defer func() { _ = client.Close() }()
	d.count(func() {
		d.open++
		d.counts.Connections++
		d.counts.MostAtOnce = max(d.counts.MostAtOnce, d.open)
	})
	defer d.count(func() { d.open-- })
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	fromServer := bufio.NewReader(server)
	if greeting, _ := fromServer.Peek(len("SSH-")); string(greeting) != "SSH-" {
		d.count(func() { d.counts.Refused++ })
		return
	}
	// As on a real network, a handshake lasts long enough to overlap with others.
	time.Sleep(200 * time.Millisecond)
	go func() { _, _ = io.Copy(client, fromServer); _ = client.Close() }()
	_, _ = io.Copy(server, client)
}

func (d *SSHDaemon) count(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

// Counts returns what the daemon has seen so far.
func (d *SSHDaemon) Counts() SSHCounts {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.counts
}
