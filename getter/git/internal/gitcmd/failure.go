package gitcmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
	"github.com/modfetch/modfetch/internal/httpx"
	"github.com/modfetch/modfetch/internal/pace"
)

// The kinds of failure that the getter acts on itself.
var (
	// ErrRefused marks a kind of fetch that the server does not allow. Another kind
	// may work.
	ErrRefused = errors.New("refused by the server")
	// ErrMaybeDamaged marks a failure that damage in the cache may have caused.
	ErrMaybeDamaged = errors.New("the cache may be damaged")
	// ErrUnexplained marks a failed transfer whose message does not tell whether
	// the remote or the cache is at fault.
	ErrUnexplained = errors.New("the transfer failed for an unknown reason")
	// ErrSilent marks a connection that ended before the remote had listed its refs, with
	// no word from the remote or from ssh.
	ErrSilent = errors.New("the connection failed in silence")
	// ErrOtherFormat marks a remote that uses another hash function than the
	// repository that was to be filled.
	ErrOtherFormat = errors.New("the remote has another object format")
)

// An Error is a command that failed.
type Error struct {
	Command, Message string
	// exit is set only if git printed nothing, so that Message is its exit status.
	exit error
}

func (e *Error) Error() string { return "git " + e.Command + ": " + e.Message }
func (e *Error) Unwrap() error { return e.exit }

// MaybeRefused reports whether another kind of fetch may help. Each server has its
// own words for a refusal, so an unknown failure counts too.
func MaybeRefused(err error) bool {
	return errors.Is(err, ErrRefused) || errors.Is(err, ErrUnexplained)
}

// MaybeDamaged makes err match [ErrMaybeDamaged] too.
func MaybeDamaged(err error) error { return getter.Errorf(ErrMaybeDamaged, "%w", err) }

// Damaged returns the error for an object that is missing or wrong.
func Damaged(format string, args ...any) error {
	return MaybeDamaged(getter.Errorf(getter.ErrIntegrity, format, args...))
}

// InvalidConfig blames err on the user's git configuration.
func InvalidConfig(err error) error {
	return meaning(getter.ErrInvalid, "mend your git configuration")(err)
}

// repositoryNotFound explains an answer that hosts give both for a repository that
// does not exist and for one that the user may not read.
func repositoryNotFound(err error) error {
	return fault.MaybeHidden(meaning(getter.ErrNotFound,
		"check the address, and that your credentials have access: a private repository also looks missing to those who may not read it")(err))
}

// A symptom is a family of git's messages, and what they mean.
type symptom struct {
	// phrases are in lower case, and "*" in one stands for any text. One must occur.
	phrases []string
	explain func(error) error
}

// meaning gives an error a hint, and a kind unless that is nil.
func meaning(kind error, nextStep string) func(error) error {
	return func(err error) error {
		if kind != nil {
			err = getter.Errorf(kind, "%w", err)
		}
		return hint.With(err, nextStep)
	}
}

func transient(nextStep string) func(error) error {
	return func(err error) error { return &getter.TransientError{Err: hint.With(err, nextStep)} }
}

func throttled(nextStep string) func(error) error {
	return func(err error) error { return pace.Throttled(hint.With(err, nextStep), 0) }
}

func diskError(errno error) func(error) error {
	return func(err error) error { return fault.Disk(getter.Errorf(errno, "%w", err)) }
}

// diskSymptoms are looked for only in git's own lines: a server's disk can be full
// too.
func diskSymptoms() []symptom {
	return []symptom{
		{[]string{"no space left on device", "disk quota exceeded", "file too large", "out of diskspace"}, diskError(syscall.ENOSPC)},
		{[]string{"read-only file system"}, diskError(syscall.EROFS)},
	}
}

// symptoms is in order: git follows most causes with a general complaint, such
// as that the remote hung up.
func symptoms() []symptom {
	const loginHint = "give git a credential helper, or put a token in the address: https://USER:TOKEN@HOST/…; " +
		"some hosts also answer so when the repository does not exist"
	return []symptom{
		{[]string{"remote host identification has changed"}, meaning(getter.ErrAuth,
			"the server's key is not the one in known_hosts; ask its operator whether it changed before you replace the entry")},
		{[]string{"host key verification failed"}, meaning(getter.ErrAuth,
			"ssh does not know this host; check its key and add it to known_hosts, as with `ssh-keyscan HOST >> ~/.ssh/known_hosts`")},
		{[]string{"permission denied (", "permission denied, please", "too many authentication failures", "public key authentication failed",
			"ssh key has expired"}, meaning(getter.ErrAuth,
			"load a key that may read the repository into ssh-agent, or pass it in base64 as ?sshkey=")},
		{[]string{"saml sso", "saml single sign-on", "sso sign in", "via your identity provider"}, meaning(getter.ErrAuth,
			"the organization uses single sign-on; sign in, and authorize this ssh key or token for it in the host's settings")},
		{[]string{"ip allow list", "whitelist your ip", "allowlist your ip", "ip address*not allowed"}, meaning(getter.ErrAuth,
			"the host admits only listed IP addresses; use the organization's network, or ask its owner to list this one")},
		{[]string{"returned error: 407", "code 407", "response 407"}, meaning(getter.ErrAuth, "the proxy wants credentials; put them in HTTPS_PROXY or http.proxy")},
		{[]string{"authentication failed", "could not read username", "could not read password", "unable to get password",
			"returned error: 401", "returned error: 403", "http 401", "http 403", "authorization error", "authentication required",
			"credentials for"}, meaning(getter.ErrAuth, loginHint)},
		{[]string{"dubious ownership"}, meaning(getter.ErrAuth,
			"the repository belongs to another user; if you trust it, run `git config --global --add safe.directory PATH`")},
		{[]string{"not our ref", "unadvertised object", "couldn't find remote ref", "no such remote ref", "does not support shallow",
			"does not support --", "' not supported", "filtering capability not negotiated", "tree filter allows max depth",
			"want * not valid"}, meaning(ErrRefused, "")},
		{[]string{"' not found", "repository not found", "does not appear to be a git repository", "is this a git repository?",
			"repository not exported", "no such repository", "could not be found", "returned error: 404", "returned error: 410",
			"invalid gitfile format", "repository or object not found", "tf401019", "tf200016", "repository* does not exist",
			"cannot find repository", "project not found", "not a gerrit project", "denied by fallthru", "may not have access to this repository"},
			repositoryNotFound},
		{[]string{"does not exist on the server", "object not found", "object does not exist"}, meaning(getter.ErrNotFound,
			"the LFS server lacks content that the commit points to; ask the publisher to push it")},
		{[]string{"access denied", "not authorized to", "not allowed to download", "user permission denied", "permission to * denied",
			"upload denied", "upload-pack not permitted", "account is suspended", "account has been blocked", "repository*is disabled",
			"access to this repository has been disabled", "unauthorized"}, meaning(getter.ErrAuth,
			"the host knows these credentials, and does not let them read the repository; ask its owner for access, or use others")},
		{[]string{"unable to find remote helper", "'remote-*' is not a git command"}, meaning(nil,
			"check the address; for NAME:// or NAME::, install the program git-remote-NAME and put it on PATH")},
		{[]string{"certificate verif", "certificate problem", "certificate subject name", "certificate file", "does not match target host",
			"x509:", "ssl ca cert"}, meaning(nil,
			"if a private CA signed the server's certificate, name its file in GIT_SSL_CAINFO or http.sslCAInfo")},
		{[]string{"redirects followed", "unable to update url base"}, meaning(nil, "the server's redirects lead to no repository; check the address")},
		{[]string{"' not allowed"}, meaning(getter.ErrInvalid,
			"git forbids it, as it does by default for a submodule's remote helper; if you trust it, add it to "+
				"GIT_ALLOW_PROTOCOL if that is set, or else run `git config --global protocol.NAME.allow always`")},
		{[]string{"cannot run ssh", "ssh: not found", "ssh: command not found"}, meaning(nil, "install an ssh client, or use an https:// address")},
		{[]string{"bad config", "bogus count in git_config_count"}, InvalidConfig},
		{[]string{"mismatched algorithms"}, func(err error) error {
			return getter.Errorf(ErrRefused, "%w", getter.Errorf(ErrOtherFormat, "%w", err))
		}},
		{[]string{"is corrupt", "bad object", "unresolved delta", "invalid shallow", "packed-refs", "collision found",
			"did not send all necessary objects", "does not match index"}, MaybeDamaged},
		{[]string{"corruption on the remote side"}, transient("the remote could not pack its objects: it is overloaded, damaged, or itself a partial clone")},
		{[]string{"could not resolve", "no such host", "unable to look up"}, transient("check the host's name, and your DNS and proxy settings")},
		{[]string{"connection refused", "failed to connect", "couldn't connect", "unable to connect", "no route to host", "network is unreachable",
			"stdio forwarding failed", "ssh: connect to host"},
			transient("check the host and port, and your network and proxy settings")},
		{[]string{"returned error: 429", "returned error: 503", "http 429", "http 503", "rate limit", "too many requests"}, throttled("")},
		{[]string{"_exchange_identification: connection closed", "_exchange_identification: read: connection", "connection closed by * port ",
			"connection reset by * port "}, throttled("the ssh server hung up before the login, as it does when more clients connect at once than its MaxStartups admits")},
		{[]string{"returned error: 5", "returned error: 408", "http 5", "server error"}, transient("")},
		{[]string{"returned error: 4"}, meaning(nil, "check that the address is that of a git repository")},
		{[]string{"timed out", "timeout", "connection reset", "connection closed", "closed by remote host", "early eof", "unexpected eof",
			"unexpected disconnect", "hung up", "rpc failed", "transfer closed", "empty reply", "recv failure", "send failure", "broken pipe",
			"bytes of body are still expected", "expected flush after", "operation too slow", "unable to access 'http",
			"bytes of length header were received", "bad pack header", "error reading section header", "expected response end packet",
			"connection abort", "exit status 141"}, transient("")},
	}
}

// classify turns the standard error of a command that failed into an error with a
// kind and a hint. An unknown message counts as possible damage to the cache.
func classify(command, stderr string, exit error) error {
	const maxLinesShown = 4
	lines := errorLines(stderr)
	err := &Error{Command: command, Message: strings.Join(lines[max(len(lines)-maxLinesShown, 0):], "; ")}
	if len(lines) == 0 {
		// A git that writes to a lost connection dies of SIGPIPE, and prints nothing.
		err.Message, err.exit = fmt.Sprint(exit), exit
		lines = []string{err.Message}
	}
	if redirect := redirectIn(err, stderr); redirect != nil {
		return redirect
	}
	ownLines := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return strings.HasPrefix(strings.ToLower(line), "remote") })
	if s, ok := findSymptom(diskSymptoms(), ownLines); ok {
		return s.explain(err)
	}
	if s, ok := findSymptom(symptoms(), lines); ok {
		return withRetryAfter(s.explain(err), stderr)
	}
	// git says this when the remote ends the connection before it has listed its refs.
	if strings.Contains(stderr, "Could not read from remote repository") {
		refused := hint.With(err, "the remote refused the connection; check the address, and that your credentials have access")
		if err.exit != nil && !strings.Contains(stderr, sshLoggedIn) {
			return getter.Errorf(ErrSilent, "%w", refused)
		}
		return refused
	}
	return MaybeDamaged(err)
}

// withRetryAfter gives a transient error the pause that the server asked for, if git has
// traced the headers of its answers.
func withRetryAfter(err error, stderr string) error {
	if transient, ok := errors.AsType[*getter.TransientError](err); ok {
		transient.RetryAfter = httpx.RetryAfter(lastHeader(stderr))
	}
	return err
}

// findSymptom returns the first of symptoms that shows in one of the lines.
func findSymptom(symptoms []symptom, lines []string) (symptom, bool) {
	for _, s := range symptoms {
		for _, phrase := range s.phrases {
			start, end, _ := strings.Cut(phrase, "*")
			for _, line := range lines {
				_, rest, found := strings.Cut(strings.ToLower(line), start)
				if found && strings.Contains(rest, end) {
					return s, true
				}
			}
		}
	}
	return symptom{}, false
}
