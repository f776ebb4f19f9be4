package http_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

const (
	size      = 300 << 10
	lastYear  = "Sun, 06 Nov 1994 08:49:37 GMT"
	yearOlder = "Sat, 06 Nov 1993 08:49:37 GMT"
)

func noise(seed byte) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func (s *site) keepsNothingLarge() {
	s.t.Helper()
	for name, content := range testserver.ReadFiles(s.t, s.env.Dir) {
		if len(content) > 1000 {
			s.t.Fatalf("%s, of %d bytes, was left behind", name, len(content))
		}
	}
}

// breaks fetches address over a connection that drops a third of the way in.
func (s *site) breaks(address string) {
	s.t.Helper()
	s.Inject(testserver.Fault{Reset: true, After: size / 3})
	_, err := s.get(address)
	_ = transient(s.t, err)
	s.Reset()
}

func TestRevalidation(t *testing.T) {
	for name, headers := range map[string][2][]string{
		"ETag":          {nil, nil},
		"Last-Modified": {{"ETag", "", "Last-Modified", yearOlder}, {"ETag", "", "Last-Modified", lastYear}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			for i, header := range headers {
				content := noise(byte(i))
				address := s.put("/a", content, header...)
				pin := s.gives(address, one("a", string(content))).Pin
				s.answered(200)
				s.keepsNothingLarge()
				if got := s.resolve(address).Pin; got != pin {
					t.Fatalf("the pin is %q, want %q", got, pin)
				}
				s.answered(304)
				s.gives(address, one("a", string(content))) // as when the snapshot was pruned
				s.answered(304, 200)
			}
		})
	}
}

func TestChangeThatValidatorsMiss(t *testing.T) {
	now := time.Now().UTC()
	today := now.Format(http.TimeFormat)
	for name, headers := range map[string][2][]string{
		"twice in a second": {{"ETag", "", "Last-Modified", today, "Date", today}},
		"nginx":             {{"ETag", fmt.Sprintf(`"%x-3"`, now.Unix()), "Last-Modified", today, "Date", today}},
		"a fixed time":      {{"ETag", "", "Last-Modified", "Thu, 01 Jan 1970 00:00:01 GMT"}},
		"rolled back":       {{"ETag", "", "Last-Modified", lastYear}, {"ETag", "", "Last-Modified", yearOlder}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			old := s.gives(s.put("/a", []byte("old"), headers[0]...), one("a", "old")).Pin
			if s.resolve(s.put("/a", []byte("new"), append(headers[0], headers[1]...)...)).Pin == old {
				t.Fatal("the new file resolves to the old pin")
			}
		})
	}
	s := newSite(t)
	for _, version := range []string{"v1", "v2"} {
		target := s.put("/"+version, []byte(version), "ETag", `"same"`)
		address := s.route("/latest", http.RedirectHandler(target, http.StatusFound).ServeHTTP)
		if pin := s.resolve(address).Pin; pin != "" {
			t.Fatalf("a redirect to %s resolves to %s", version, pin)
		}
		s.gives(address, one("latest", version))
	}
}

func TestResume(t *testing.T) {
	s, module := newSite(t), one("noise", string(noise(1)))
	packed := tgz(t, module)
	address := s.put("/m.tgz", packed)
	s.breaks(address)
	s.breaks(address)
	s.gives(address, module)
	if got, want := s.Requests()[0].Header.Get("Range"), fmt.Sprintf("bytes=%d-", 2*size/3); got != want {
		t.Errorf("asked for %q, want %q", got, want)
	}
	s.answered(206)
	s.keepsNothingLarge()

	// A new version breaks off while Resolve receives it.
	module = one("noise", string(noise(2)))
	s.breaks(s.put("/m.tgz", tgz(t, module)))
	s.gives(address, module)
	s.answered(206)
}

func TestResumeAfterStall(t *testing.T) {
	s := newSite(t)
	address := s.put("/a", noise(1))
	s.env.StallTimeout = 300 * time.Millisecond
	s.Inject(testserver.Fault{Stall: true, After: size / 3})
	_, err := s.get(address)
	_ = transient(t, err)
	s.Reset()
	s.env.StallTimeout = time.Minute
	s.gives(address, one("a", string(noise(1))))
}

func TestResumeNeverMixes(t *testing.T) {
	for name, change := range map[string]func(*site){
		"a new version": func(s *site) { s.put("/a", noise(2)) },
		"If-Range is ignored": func(s *site) {
			s.put("/new", noise(2))
			s.route("/a", func(w http.ResponseWriter, r *http.Request) {
				r.Header.Del("If-Range")
				handler, _ := s.routes.Load("/new")
				handler.(http.HandlerFunc)(w, r)
			})
		},
		"416": func(s *site) {
			s.put("/a", noise(2))
			s.Inject(testserver.Fault{Status: http.StatusRequestedRangeNotSatisfiable, Times: 1})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.breaks(s.put("/a", noise(1)))
			change(s)
			s.gives(s.URL+"/a", one("a", string(noise(2))))
			s.keepsNothingLarge()
		})
	}
}

func TestDamagedPartIsNotUsed(t *testing.T) {
	s := newSite(t)
	address := s.put("/a", noise(1))
	s.breaks(address)
	parts, _ := filepath.Glob(filepath.Join(s.env.Dir, "*.part"))
	if len(parts) != 1 {
		t.Fatalf("the parts are %q", parts)
	}
	must(t, os.WriteFile(parts[0], noise(2)[:size/3], 0o600))
	s.gives(address, one("a", string(noise(1))))
	s.answered(200)
}

func TestMixedArchiveIsFetchedAnew(t *testing.T) {
	s, module := newSite(t), one("noise", string(noise(2)))
	other := tgz(t, module)
	other[size/4]++
	s.breaks(s.put("/m.tgz", other, "ETag", `"same"`))
	address := s.put("/m.tgz", tgz(t, module), "ETag", `"same"`)
	_, err := s.get(address)
	_ = transient(t, err)
	s.gives(address, module)
	s.answered(206, 200)
}

func TestDamagedArchiveIsNotRemembered(t *testing.T) {
	s, module := newSite(t), one("noise", string(noise(1)))
	packed := tgz(t, module)
	s.refuses(s.put("/m.tgz", packed[:len(packed)-8], "ETag", `"same"`), getter.ErrIntegrity, "cut short")
	if stored := testserver.ReadFiles(t, s.env.Dir); len(stored) > 0 {
		t.Errorf("%d files were stored", len(stored))
	}
	s.gives(s.put("/m.tgz", packed, "ETag", `"same"`), module)
}
