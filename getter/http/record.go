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

// strong reports whether v stands for exact bytes, as If-Range requires.
func (v version) strong() bool { return v != version{} && !strings.HasPrefix(v.ETag, "W/") }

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

// A record is what is remembered of one source between calls: a whole download
// that was sound, or the start of one.
type record struct {
	// Key is a hash of the source, its checksum, and any filename= that was not sent.
	Key     string  `json:"key"`
	Version version `json:"version"`

	Pin getter.Pin `json:"pin,omitempty"`

	// PartSize is the length of the part file, and PartSum its SHA-256.
	PartSize int64  `json:"kept,omitempty"`
	PartSum  string `json:"kept_sum,omitempty"`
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

func (t *transfer) recordPath() string { return filepath.Join(t.env.Dir, t.fileName(".record")) }
func (t *transfer) partPath() string   { return filepath.Join(t.env.Dir, t.fileName(".part")) }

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

func (t *transfer) writeRecord(r record) {
	r.Key = t.key()
	text, _ := json.Marshal(r) // Strings and numbers always marshal.
	download.WriteNote(t.env, t.fileName(".record"), fmt.Appendf(nil, "%s\n%s", text, hexSum(text)))
}

// removeFiles removes all that is stored for the source. What it cannot remove is
// checked before it is used, like everything else.
func (t *transfer) removeFiles() {
	_ = os.RemoveAll(t.recordPath())
	_ = os.RemoveAll(t.partPath())
}
