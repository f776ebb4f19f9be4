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
	secrets := s.secretSpellings()
	if len(secrets) == 0 {
		return text
	}
	printed := s.String()
	var found []span
	// positions maps each index of decoded to its index in text. Nil means the same.
	decoded, positions := text, []int(nil)
	for timesDecoded := 0; ; timesDecoded++ {
		for _, spelling := range secrets {
			for _, at := range occurrences(decoded, spelling, strings.Contains(printed, spelling)) {
				if positions != nil {
					at = span{positions[at.start], positions[at.end]}
				}
				found = append(found, at)
			}
		}
		if timesDecoded == 2 || !strings.Contains(decoded, "%") {
			return mask(text, found)
		}
		decoded, positions = decodeEscapes(decoded, positions)
	}
}

// secretSpellings returns the secrets of s in each spelling that decodeEscapes cannot undo.
func (s Source) secretSpellings() []string {
	secrets := s.secrets()
	if key, err := base64.StdEncoding.DecodeString(s.Param("sshkey")); err == nil {
		for line := range strings.Lines(string(key)) {
			if !strings.HasPrefix(line, "-----") {
				secrets = append(secrets, strings.TrimSpace(line))
			}
		}
	}
	var spellings []string
	for _, secret := range secrets {
		if secret == "" || secret == ":" {
			continue
		}
		quoted := strconv.Quote(secret)
		marshalled, _ := json.Marshal(secret) // A string always marshals.
		spellings = append(spellings, secret, strings.ReplaceAll(secret, " ", "+"), html.EscapeString(secret),
			quoted[1:len(quoted)-1], string(marshalled[1:len(marshalled)-1]),
			base64.RawStdEncoding.EncodeToString([]byte(secret)), base64.RawURLEncoding.EncodeToString([]byte(secret)))
	}
	slices.Sort(spellings)
	return slices.Compact(spellings)
}

// occurrences finds secret in text, by the rules of [Source.Scrub].
func occurrences(text, secret string, isInNormalForm bool) []span {
	var found []span
	for from := 0; ; {
		i := strings.Index(text[from:], secret)
		if i < 0 {
			return found
		}
		at := span{from + i, from + i + len(secret)}
		before, after := byte(' '), byte(' ')
		if at.start > 0 {
			before = text[at.start-1]
		}
		if at.end < len(text) {
			after = text[at.end]
		}
		inWord := len(secret) < 8 && (isAlphanumeric(before) || isAlphanumeric(after))
		if !inWord && (!isInNormalForm || before == '=' || after == '@') {
			found = append(found, at)
		}
		from = at.end
	}
}

// decodeEscapes decodes the valid percent escapes of text. It returns where each byte
// of the result came from: an index of text, or the entry of positions at that index.
func decodeEscapes(text string, positions []int) (string, []int) {
	decoded := make([]byte, 0, len(text))
	next := make([]int, 0, len(text)+1)
	for i := 0; ; i++ {
		if positions == nil {
			next = append(next, i)
		} else {
			next = append(next, positions[i])
		}
		if i == len(text) {
			return string(decoded), next
		}
		c := text[i]
		if c == '%' && i+2 < len(text) {
			if n, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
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
	const maxShown = 300
	text := mask(address, found)
	if len(text) > maxShown {
		text = text[:maxShown] + "..."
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
		if class := classify(unescape(text[start:i]), nil); class == secret || class == maybeSecret {
			value, _, _ := strings.Cut(text[i+1:], "&")
			found = append(found, span{i + 1, i + 1 + len(value)})
			i += len(value)
		}
	}
	return found
}
