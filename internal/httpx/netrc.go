package httpx

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/environ"
)

// netrcLogin returns the login that the user's netrc file has for u, or nil.
func netrcLogin(vars environ.Vars, u *url.URL) (*url.Userinfo, error) {
	for _, path := range netrcPaths(vars) {
		data, err := os.ReadFile(path) // The user names it.
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR) {
			continue
		}
		var machines []machine
		if err == nil {
			machines, err = parseNetrc(data)
		}
		if err != nil {
			return nil, getter.WithHint(getter.Errorf(getter.ErrInvalid, "the netrc file %s: %w", path, err),
				"each entry reads `machine HOST login USER password SECRET`; put a value that has spaces in double quotes")
		}
		return findLogin(machines, u), nil
	}
	return nil, nil // Having no login is no failure.
}

func netrcPaths(vars environ.Vars) []string {
	if path := vars.Get("NETRC"); path != "" {
		return []string{path}
	}
	home, err := vars.Home()
	switch {
	case err != nil:
		return nil
	case runtime.GOOS == "windows":
		return []string{filepath.Join(home, "_netrc"), filepath.Join(home, ".netrc")}
	}
	return []string{filepath.Join(home, ".netrc")}
}

// A machine is one entry. The default entry has no name.
type machine struct{ name, login, password string }

// findLogin prefers an entry with u's port, then one without, then the default.
func findLogin(machines []machine, u *url.URL) *url.Userinfo {
	for _, name := range []string{u.Hostname() + ":" + port(u), u.Host, u.Hostname(), ""} {
		for _, m := range machines {
			if strings.EqualFold(m.name, name) && cmp.Or(m.login, m.password) != "" {
				return url.UserPassword(m.login, m.password)
			}
		}
	}
	return nil
}

// parseNetrc reads the format as curl does, and like it skips words that it does
// not know. An entry's first login and password hold, or else a misspelt "machine"
// would hand it the next one's. Errors quote nothing: any word may be a password.
func parseNetrc(data []byte) ([]machine, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("it is not UTF-8 text")
	}
	var machines []machine
	var keyword string // the last word, if it needs a value
	var inMacro bool
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n") {
		line = strings.TrimSpace(line)
		inMacro = inMacro && line != ""
		for ; line != "" && !inMacro; line = strings.TrimSpace(line) {
			if keyword == "" && line[0] == '#' {
				break // A comment. A value may begin with "#" too.
			}
			var word string
			if word, line, err = cutWord(line); err != nil {
				return nil, fmt.Errorf("line %d: %w", i+1, err)
			}
			last := len(machines) - 1
			switch {
			case keyword == "machine" && word == "":
				return nil, fmt.Errorf("line %d: the machine has no name", i+1)
			case keyword == "machine":
				machines = append(machines, machine{name: word})
			case keyword == "login" && last >= 0:
				machines[last].login = cmp.Or(machines[last].login, word)
			case keyword == "password" && last >= 0:
				machines[last].password = cmp.Or(machines[last].password, word)
			case keyword == "":
				switch word = strings.ToLower(word); word {
				case "machine", "login", "password", "account":
					keyword = word
					continue
				case "default":
					machines = append(machines, machine{})
				case "macdef":
					inMacro = true
				}
			}
			keyword = ""
		}
	}
	if keyword != "" {
		return nil, fmt.Errorf("it ends where the value of %q should be", keyword)
	}
	return machines, nil
}

// cutWord splits off the first word, which may be in double quotes.
func cutWord(line string) (word, rest string, err error) {
	if line[0] != '"' {
		if end := strings.IndexAny(line, " \t"); end >= 0 {
			return line[:end], line[end:], nil
		}
		return line, "", nil
	}
	var out strings.Builder
	for i := 1; i < len(line); i++ {
		if line[i] == '"' {
			return out.String(), line[i+1:], nil
		}
		if line[i] == '\\' && i+1 < len(line) {
			i++
		}
		out.WriteByte(line[i])
	}
	return "", "", errors.New("a quotation is not closed")
}
