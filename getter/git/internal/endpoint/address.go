package endpoint

import (
	"bytes"
	"encoding/base64"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git/internal/refs"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/constraint"
	"github.com/modfetch/modfetch/source"
)

// An Address is what a source asks of git.
type Address struct {
	Endpoint
	Ref string
	// Versions is set if the source has a version constraint, and so no ref.
	Versions *refs.Range
	// Depth is 0 for the full history.
	Depth int
}

// ParseAddress reads a source whose files are wanted in dest, which may be empty.
func ParseAddress(src source.Source, dest string) (Address, error) {
	addr := Address{Ref: src.Param("ref")}
	// Package source has refused a depth that is not an integer.
	depth, _ := strconv.Atoi(src.Param("depth"))
	addr.Depth = max(depth, 0)

	query, err := helperQuery(src)
	if err != nil {
		return addr, err
	}
	if strings.HasPrefix(addr.Ref, "-") || strings.ContainsFunc(addr.Ref, unicode.IsControl) {
		return addr, hint.With(getter.Errorf(getter.ErrInvalid, "%q cannot be a ref", addr.Ref),
			`a ref neither begins with "-" nor holds a control character`)
	}
	if addr.Versions, err = ParseVersions(src); err != nil {
		return addr, err
	}
	spellings := src.GitSpellings()
	switch {
	case src.IsLocal():
		// A plain path would make git ignore depth and filters.
		path, err := filepath.Abs(src.LocalPath())
		if err != nil {
			return addr, err
		}
		spellings = []string{FileURL(path)}
	case spellings == nil: // A program has registered this getter under another name.
		u := src.URL()
		u.RawQuery = ""
		spellings = []string{u.String()}
	case query != "":
		spellings[0] += "?" + query
	}
	if addr.Endpoint, err = Parse(spellings[0]); err != nil {
		return addr, err
	}
	// Package source marks a helper's address, so that a server cannot supply one.
	if addr.UsesHelper && !src.UsesRemoteHelper() {
		return addr, hint.With(getter.Errorf(getter.ErrInvalid, "the transport %.20q needs a remote helper", HelperOf(addr.URL)), `write "git::" before the URL`)
	}
	addr.spellings = spellings
	if dest != "" {
		addr.CloneGitDir = filepath.Join(dest, ".git")
	}
	addr.SSHKey, err = decodeKey(src.Param("sshkey"))
	return addr, err
}

// ParseVersions returns the tags that src may stand for, or nil if it has no version
// constraint.
func ParseVersions(src source.Source) (*refs.Range, error) {
	text, prefix := strings.TrimSpace(src.Param("version")), src.Param("tag_prefix")
	switch {
	case text == "" && prefix == "":
		return nil, nil
	case text == "":
		return nil, hint.With(getter.Errorf(getter.ErrInvalid, "a tag prefix needs a version constraint"), `">= 0" takes the newest release`)
	case src.Param("ref") != "":
		return nil, hint.With(getter.Errorf(getter.ErrInvalid, "the source has both a ref and a version constraint"),
			"remove ref= to have the constraint choose a tag, or remove the version")
	case !refs.IsValidName(refs.Tags + prefix + "1"):
		return nil, hint.With(getter.Errorf(getter.ErrInvalid, "no tag can begin with %.80q", prefix), `a tag prefix is plain text, such as "vpc/"`)
	}
	wanted, err := constraint.Parse(text)
	return &refs.Range{Constraint: wanted, Prefix: prefix}, err
}

// helperQuery returns the parameters that are meant for a remote helper. In other
// addresses it refuses them: git would take them for part of the path, and
// ignoring ?tag=v1 would quietly give the default branch.
func helperQuery(src source.Source) (string, error) {
	helperMayReadThem := src.UsesRemoteHelper() && src.WithParam("sshkey", "").Lossless()
	var forHelper []string
	for param := range strings.SplitSeq(src.URL().RawQuery, "&") {
		name, value, hasValue := strings.Cut(param, "=")
		isArchive, err := strconv.ParseBool(value)
		turnsArchiveOff := name == "archive" && err == nil && !isArchive
		switch {
		case name == "", name == "ref", name == "depth", name == "version", name == "tag_prefix", name == "sshkey":
		case turnsArchiveOff, name == "checksum" && value == "":
			// These ask for nothing. go-getter needs the first for a repository
			// whose name ends like an archive's.
		case helperMayReadThem && name != "archive" && name != "checksum":
			forHelper = append(forHelper, param)
		default:
			err := getter.Errorf(getter.ErrInvalid, "a git address has no parameter %.40q", name)
			if !hasValue { // It may be a pasted token.
				err = getter.Errorf(getter.ErrInvalid, `a parameter of the address has no "="`)
			}
			return "", hint.With(err, "the parameters are ref (a branch, tag or commit), depth, version, tag_prefix and sshkey")
		}
	}
	return strings.Join(forHelper, "&"), nil
}

// decodeKey takes base64 in either alphabet, wrapped or not, padded or not.
func decodeKey(param string) ([]byte, error) {
	if param == "" {
		return nil, nil
	}
	key, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", " ", "+", "=", "").Replace(param))
	if err != nil || !bytes.Contains(key, []byte("PRIVATE KEY")) {
		return nil, hint.With(getter.Errorf(getter.ErrInvalid, "sshkey is not a private key in base64"),
			"encode the key's file with `base64 -w0 FILE`")
	}
	// ssh rejects a key with a byte order mark, with CRLF or without a last newline.
	key = bytes.ReplaceAll(bytes.TrimPrefix(key, []byte("\uFEFF")), []byte("\r"), nil)
	return append(bytes.TrimSpace(key), '\n'), nil
}

// SchemeHint returns the next step for a local repository that was not found, if
// its path may be a URL that lacks its scheme. Otherwise the hint is empty.
func SchemeHint(src source.Source) hint.Hint {
	path, isRelative := strings.CutPrefix(src.String(), "git::./")
	first, _, hasSlash := strings.Cut(path, "/")
	if !isRelative || !hasSlash || strings.Index(first, ".") <= 0 {
		return hint.Hint{}
	}
	return hint.Hint{Text: "without a scheme the address is a local path; for a server, try", Address: "git::https://" + path}
}
