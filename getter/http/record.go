package http

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/download"
)

// A version is how a server identifies one version of a file. The zero one
// identifies none.
type version struct {
	ETag     string `json:"etag,omitempty"`
	Modified string `json:"modified,omitempty"`
	// URLHash is a hash of where redirects led: two files may have equal validators.
	URLHash string `json:"place,omitempty"`
}

// versionOf returns those of resp's validators that are sure to change with the file.
func versionOf(resp *http.Response) version {
	v := version{ETag: resp.Header.Get("ETag"), Modified: resp.Header.Get("Last-Modified"), URLHash: urlHash(resp)}
	modified, err := http.ParseTime(v.Modified)
	now, nowErr := http.ParseTime(resp.Header.Get("Date"))
	// A time has whole seconds, so a file that is this new may change again
	// without a new one. Reproducible builds give every file the same early time.
	timeIsReliable := err == nil && nowErr == nil && now.Sub(modified) >= 2*time.Second && modified.Year() > 1980
	if !timeIsReliable {
		v.Modified = ""
		if err == nil && strings.Contains(v.ETag, fmt.Sprintf(`"%x-`, modified.Unix())) {
			v.ETag = "" // nginx makes it of the time and the size.
		}
	}
	// URLHash leaves out the query, which may be a signature or may name the file.
	if resp.Request.Response != nil && resp.Request.URL.RawQuery != "" {
		v.Modified = ""
	}
	if v.ETag != "" {
		v.Modified = ""
	} else if v.Modified == "" {
		return version{}
	}
	return v
}

func urlHash(resp *http.Response) string {
	u := resp.Request.URL
	return hexSum([]byte(u.Scheme + "://" + u.Host + u.Path))
}

// forRanges returns v as text if it stands for exact bytes, as If-Range requires, and else "".
func (v version) forRanges() string {
	if v == (version{}) || strings.HasPrefix(v.ETag, "W/") {
		return ""
	}
	return v.URLHash + "\n" + v.Modified + "\n" + v.ETag
}

// parseVersion undoes forRanges.
func parseVersion(text string) (v version) {
	v.URLHash, text, _ = strings.Cut(text, "\n")
	v.Modified, v.ETag, _ = strings.Cut(text, "\n")
	return v
}

// confirmedBy reports whether a 304 or 206 answer, which need not repeat the
// validators, is about v.
func (v version) confirmedBy(resp *http.Response) bool {
	header, want := "ETag", v.ETag
	if v.ETag == "" {
		header, want = "Last-Modified", v.Modified
	}
	got := resp.Header.Get(header)
	return v.URLHash == urlHash(resp) && (got == "" || strings.TrimPrefix(got, "W/") == strings.TrimPrefix(want, "W/"))
}

// A record is what is remembered of one source between calls: a download that was sound.
type record struct {
	// Key is a hash of the source, its checksum, and any filename= that was not sent.
	Key     string  `json:"key"`
	Version version `json:"version"`

	Pin getter.Pin `json:"pin,omitempty"`
}

const (
	// recordFormat is part of the file names, so that releases which share a
	// cache never read each other's records.
	recordFormat  = "v1"
	maxRecordSize = 16 << 10
)

func hexSum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// name tells the source from every other one. Concealed sources of one host all
// print alike, and a plain hash would let a guess at their URL be checked.
func (t *transfer) name() string {
	if t.src.IsConcealed() {
		return fmt.Sprint(t.src, " ", maphash.String(t.getter.seed, t.src.URL().String()))
	}
	return t.src.String()
}

func (t *transfer) fileName(extension string) string {
	return recordFormat + "-" + hexSum([]byte(t.name()))[:32] + extension
}

func (t *transfer) key() string {
	return hexSum([]byte(t.name() + "\n" + t.spec.Checksum.String() + "\n" + t.spec.Filename))
}

// readRecord returns the source's record, or the zero one if it is absent or damaged.
// A record's file is its JSON, a line break, and the SHA-256 of the JSON.
func (t *transfer) readRecord() record {
	data := download.ReadNote(t.env, t.fileName(".record"), maxRecordSize)
	text, sum, _ := bytes.Cut(data, []byte("\n"))
	var r record
	if string(sum) != hexSum(text) || json.Unmarshal(text, &r) != nil || r.Key != t.key() {
		return record{}
	}
	return r
}

// remember stores the record of a download that ended in err.
func (t *transfer) remember(pin getter.Pin, v version, err error) {
	t.forget()
	if err == nil && v != (version{}) {
		text, _ := json.Marshal(record{Key: t.key(), Version: v, Pin: pin}) // Strings always marshal.
		download.WriteNote(t.env, t.fileName(".record"), fmt.Appendf(nil, "%s\n%s", text, hexSum(text)))
	}
}

// forget removes the record, and any start of a download that the first release has kept.
// What it cannot remove is checked before it is used, like everything else.
func (t *transfer) forget() {
	_ = os.RemoveAll(filepath.Join(t.env.Dir, t.fileName(".record")))
	_ = os.RemoveAll(filepath.Join(t.env.Dir, t.fileName(".part")))
}
