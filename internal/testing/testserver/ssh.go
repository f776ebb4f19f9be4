package testserver

import (
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
)

// An SSHServer is a real sshd that lets the current user in with one key, and
// only to fetch. Root is the home directory of its sessions, so
// "git.example.test:infra.git" and "~/infra.git" name a repository in it.
//
// ssh finds its files through the password database, not HOME. Put Command or
// CommandWithoutKey in GIT_SSH_COMMAND, or the real user's settings apply.
type SSHServer struct {
	inetd
	host
	User       string
	KeyFile    string // the user's private key
	KnownHosts string // a known_hosts file that lists the server

	// Command is an ssh command line that knows the server and has the key. It
	// sends every host name to this server, whatever user a URL names, so
	// scp-style addresses work without a port.
	Command string
	// CommandWithoutKey knows the server and offers no key of its own.
	CommandWithoutKey string
	// CommandUnknownHost has the key, and has never seen the server.
	CommandUnknownHost string

	configFile string
}

// NewSSHServer starts sshd. Of opts, it uses Root, NoFilter, NoWantByID and V0.
// Tests first call Require(t, "git", "ssh", "ssh-keygen", "sshd").
func NewSSHServer(t T, opts GitOptions) *SSHServer {
	t.Helper()
	sshd, err := lookPath("sshd")
	check(t, err)
	me, err := user.Current()
	check(t, err)
	if os.Geteuid() == 0 {
		// Debian's sshd, run by root, needs the directory that its service makes.
		_ = os.MkdirAll("/run/sshd", 0o755)
	}
	dir := t.TempDir()
	file := func(name string) string { return filepath.Join(dir, name) }
	s := &SSHServer{host: newHost(t, opts.Root), User: me.Username, KeyFile: file("user_key"), KnownHosts: file("known_hosts")}
	s.configFile = file("sshd_config")
	hostKey := generateKey(t, file("host_key"))
	generateKey(t, s.KeyFile)

	s.start(t, gitEnviron(), sshd, "-i", "-e", "-f", s.configFile)
	s.base = "ssh://" + s.User + "@" + s.Host + filepath.ToSlash(s.Root)
	_, port, err := net.SplitHostPort(s.Host)
	check(t, err)
	Files{
		"known_hosts": "[127.0.0.1]:" + port + " " + hostKey,
		"no_hosts":    "",
		"session":     sessionScript(s.Root, opts),
		"sshd_config": fmt.Sprintf(sshdConfig, file("host_key"), s.KeyFile+".pub", shellQuote(file("session"))),
		"ssh_config":  fmt.Sprintf(sshConfig, port),
	}.Write(t, dir)

	command := func(knownHosts, key string) string {
		return fmt.Sprintf("ssh -F %s -l %s -o %s -o %s", shellQuote(file("ssh_config")), shellQuote(s.User),
			shellQuote(fmt.Sprintf("UserKnownHostsFile=%q", knownHosts)), shellQuote(fmt.Sprintf("IdentityFile=%q", key)))
	}
	s.Command = command(s.KnownHosts, s.KeyFile)
	s.CommandWithoutKey = command(s.KnownHosts, "none")
	s.CommandUnknownHost = command(file("no_hosts"), s.KeyFile)
	return s
}

// KeyParam is the user's private key in base64, as sshkey= takes it. It is not
// escaped for a query.
func (s *SSHServer) KeyParam() string {
	s.t.Helper()
	key, err := os.ReadFile(s.KeyFile)
	check(s.t, err)
	return base64.StdEncoding.EncodeToString(key)
}

const sshdConfig = `HostKey %q
AuthorizedKeysFile %q
ForceCommand /bin/sh %s
AuthenticationMethods publickey
AcceptEnv GIT_PROTOCOL
DisableForwarding yes
PermitTTY no
PermitUserRC no
StrictModes no
`

// The key exchange is named because the default one costs far more CPU.
const sshConfig = `HostName 127.0.0.1
Port %s
GlobalKnownHostsFile /dev/null
IdentityAgent none
KexAlgorithms curve25519-sha256
`

func sessionScript(root string, opts GitOptions) string {
	var script strings.Builder
	for _, entry := range append(gitVars(opts.settings()...), "HOME="+root, "PATH="+os.Getenv("PATH")) {
		fmt.Fprintf(&script, "export %s\n", shellQuote(entry))
	}
	if opts.v0() {
		script.WriteString("unset GIT_PROTOCOL\n")
	}
	script.WriteString(`cd && exec git shell -c "$SSH_ORIGINAL_COMMAND"` + "\n")
	return script.String()
}

// generateKey writes a key pair and returns the public key's line.
func generateKey(t T, path string) string {
	t.Helper()
	if out, err := exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "testserver", "-f", path).CombinedOutput(); err != nil {
		t.Fatalf("testserver: ssh-keygen: %v\n%s", err, out)
	}
	public, err := os.ReadFile(path + ".pub")
	check(t, err)
	return string(public)
}

func shellQuote(word string) string {
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
