package source

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A span is a range of bytes in a text.
type span struct{ start, end int }

// Scrub returns text with each secret of s replaced by "redacted". It finds
// them as they are, percent-encoded up to twice, quoted for Go, JSON or HTML,
// and in base64. A secret of under eight bytes counts only as a whole word, and
// one that is also part of the normal form only next to "@" or "=".
func (s Source) Scrub(text string) string {
	needles := s.needles()
	if len(needles) == 0 {
		return text
	}
	printed := s.String()
	var found []span
	// origin maps each position of view to its position in text.
	view, origin := text, []int(nil)
	for level := 0; ; level++ {
		for _, needle := range needles {
			for _, at := range occurrences(view, needle, strings.Contains(printed, needle)) {
				if origin != nil {
					at = span{origin[at.start], origin[at.end]}
				}
				found = append(found, at)
			}
		}
		if level == 2 || !strings.Contains(view, "%") {
			return mask(text, found)
		}
		view, origin = decodeView(view, origin)
	}
}

// needles returns the secrets of s in each spelling that decodeView cannot undo.
func (s Source) needles() []string {
	secrets := s.secrets()
	if key, err := base64.StdEncoding.DecodeString(s.Param("sshkey")); err == nil {
		for line := range strings.Lines(string(key)) {
			if !strings.HasPrefix(line, "-----") {
				secrets = append(secrets, strings.TrimSpace(line))
			}
		}
	}
	var needles []string
	for _, secret := range secrets {
		if secret == "" || secret == ":" {
			continue
		}
		quoted := strconv.Quote(secret)
		marshalled, _ := json.Marshal(secret) // A string always marshals.
		needles = append(needles, secret, strings.ReplaceAll(secret, " ", "+"), html.EscapeString(secret),
			quoted[1:len(quoted)-1], string(marshalled[1:len(marshalled)-1]),
			base64.RawStdEncoding.EncodeToString([]byte(secret)), base64.RawURLEncoding.EncodeToString([]byte(secret)))
	}
	slices.Sort(needles)
	return slices.Compact(needles)
}

func occurrences(text, needle string, isPublic bool) []span {
	var found []span
	for from := 0; ; {
		i := strings.Index(text[from:], needle)
		if i < 0 {
			return found
		}
		at := span{from + i, from + i + len(needle)}
		before, after := byte(' '), byte(' ')
		if at.start > 0 {
			before = text[at.start-1]
		}
		if at.end < len(text) {
			after = text[at.end]
		}
		inWord := len(needle) < 8 && (isAlphanumeric(before) || isAlphanumeric(after))
		if !inWord && (!isPublic || before == '=' || after == '@') {
			found = append(found, at)
		}
		from = at.end
	}
}

// decodeView decodes the valid percent escapes of view, and carries origin along.
func decodeView(view string, origin []int) (string, []int) {
	decoded := make([]byte, 0, len(view))
	next := make([]int, 0, len(view)+1)
	for i := 0; ; i++ {
		if origin == nil {
			next = append(next, i)
		} else {
			next = append(next, origin[i])
		}
		if i == len(view) {
			return string(decoded), next
		}
		c := view[i]
		if c == '%' && i+2 < len(view) {
			if n, err := strconv.ParseUint(view[i+1:i+3], 16, 8); err == nil {
				c, i = byte(n), i+2
			}
		}
		decoded = append(decoded, c)
	}
}

// mask replaces the spans, which may overlap.
func mask(text string, spans []span) string {
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	var out strings.Builder
	done := 0
	for i, at := range spans {
		if i == 0 || at.start > done {
			out.WriteString(text[done:at.start])
			out.WriteString("redacted")
		}
		done = max(done, at.end)
	}
	return out.String() + text[done:]
}

// Redact returns a printable form of any text that was meant as an address: the
// normal form if it parses, and otherwise the text, shortened, without what
// looks like a login or a secret parameter. It errs towards hiding too much.
func Redact(address string) string {
	if s, err := Parse(address); err == nil {
		return s.String()
	}
	found := secretValues(address)
	// A password may hold anything, so the login runs to the last "@".
	if at := max(strings.LastIndex(address, "@"), strings.LastIndex(address, "%40")); at >= 0 {
		_, rest := cutGetter(strings.TrimSpace(address[:at]))
		scheme, login := cutScheme(rest)
		isSSHUser := login == "git" || isSSH(scheme) && consistsOf(login, ".-_")
		if !isSSHUser {
			found = append(found, span{strings.LastIndex(address[:at], login), at})
		}
	}
	const most = 300
	text := mask(address, found)
	if len(text) > most {
		text = text[:most] + "..."
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// secretValues finds the values of secret parameters in text of any shape. Each
// runs to the next "&".
func secretValues(text string) []span {
	var found []span
	for i := 0; i < len(text); i++ {
		if text[i] != '=' {
			continue
		}
		start := i
		for start > 0 && (isAlphanumeric(text[start-1]) || strings.IndexByte("_-%", text[start-1]) >= 0) {
			start--
		}
		if class := classify(unescape(text[start:i]), nil); class == secret || class == doubtful {
			value, _, _ := strings.Cut(text[i+1:], "&")
			found = append(found, span{i + 1, i + 1 + len(value)})
			i += len(value)
		}
	}
	return found
}
