package http

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/modfetch/modfetch/getter"
)

// A version is how a server identifies one version of a file. The zero one
// identifies none.
type version struct {
	ETag     string `json:"etag,omitempty"`
	Modified string `json:"modified,omitempty"`
	// Place is a hash of where redirects led: two files may have equal validators.
	Place string `json:"place,omitempty"`
}

// versionOf returns those of resp's validators that a change cannot keep.
func versionOf(resp *http.Response) version {
	v := version{ETag: resp.Header.Get("ETag"), Modified: resp.Header.Get("Last-Modified"), Place: placeOf(resp)}
	modified, err := http.ParseTime(v.Modified)
	now, nowErr := http.ParseTime(resp.Header.Get("Date"))
	// A time has whole seconds, so a file that is this new may change again
	// without a new one. Reproducible builds give every file the same early time.
	if err != nil || nowErr != nil || now.Sub(modified) < 2*time.Second || modified.Year() <= 1980 {
		v.Modified = ""
		if err == nil && strings.Contains(v.ETag, fmt.Sprintf(`"%x-`, modified.Unix())) {
			v.ETag = "" // nginx makes it of the time and the size.
		}
	}
	// Place leaves out the query, which may be a signature or may name the file.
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

func placeOf(resp *http.Response) string {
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
	return v.Place == placeOf(resp) && (got == "" || strings.TrimPrefix(got, "W/") == strings.TrimPrefix(want, "W/"))
}

// A record is what is remembered of one source between calls: a whole download
// that was sound, or the start of one.
type record struct {
	// Key is a hash of the source, its checksum, and any filename= that was not sent.
	Key     string  `json:"key"`
	Version version `json:"version"`

	Pin getter.Pin `json:"pin,omitempty"`

	// Kept is the length of the part file, and KeptSum its SHA-256.
	Kept    int64  `json:"kept,omitempty"`
	KeptSum string `json:"kept_sum,omitempty"`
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

func (t *transfer) path(extension string) string {
	return filepath.Join(t.env.Dir, recordFormat+"-"+hexSum([]byte(t.name()))[:32]+extension)
}

func (t *transfer) recordPath() string { return t.path(".record") }
func (t *transfer) partPath() string   { return t.path(".part") }

func (t *transfer) key() string {
	return hexSum([]byte(t.name() + "\n" + t.spec.Checksum.String() + "\n" + t.spec.Filename))
}

// recall returns the source's record, or the zero one if it is absent or damaged.
// A record's file is its JSON, a line break, and the SHA-256 of the JSON.
func (t *transfer) recall() record {
	file, err := openRegular(t.recordPath(), os.O_RDONLY)
	if err != nil {
		return record{}
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxRecordSize))
	text, sum, _ := bytes.Cut(data, []byte("\n"))
	var r record
	if err != nil || string(sum) != hexSum(text) || json.Unmarshal(text, &r) != nil || r.Key != t.key() {
		return record{}
	}
	return r
}

// remember stores r. A record only saves work, so a failure is just logged.
func (t *transfer) remember(r record) {
	r.Key = t.key()
	text, err := json.Marshal(r)
	var file *os.File
	if err == nil {
		file, err = createAnew(t.recordPath())
	}
	if err == nil {
		defer file.Close()
		_, err = fmt.Fprintf(file, "%s\n%s", text, hexSum(text))
	}
	if err != nil {
		t.env.Logger.Debug("cannot remember a download", "error", err)
	}
}

// forget removes all that is stored for the source. What it cannot remove is
// checked before it is used, like everything else.
func (t *transfer) forget() {
	_ = os.RemoveAll(t.recordPath())
	_ = os.RemoveAll(t.partPath())
}

// openRegular opens a file of the cache, where a link or a pipe may have been
// restored in its place.
func openRegular(path string, flag int) (*os.File, error) {
	if info, err := os.Lstat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return os.OpenFile(path, flag, 0) // The name is ours.
}

// createAnew never writes through whatever has the name.
func createAnew(path string) (*os.File, error) {
	if err := os.RemoveAll(path); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666) // The umask decides who shares a cache.
}
