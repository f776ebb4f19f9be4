package testgcs

import (
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/fsouza/fake-gcs-server/fakestorage"
)

// The fake searches a whole bucket for each download, which with 2,000 objects
// costs more than any client spends, and so would be what a benchmark measures.
// A shortcut is a second fake that has each object in a bucket of its own.
type shortcut struct {
	fake *fakestorage.Server
	live sync.Map // from "/BUCKET/NAME" to the generation, which names its bucket
}

func (s *shortcut) put(object fakestorage.Object) {
	path, generation := "/"+object.BucketName+"/"+object.Name, strconv.FormatInt(object.Generation, 10)
	object.BucketName, object.Name = generation, "object"
	s.fake.CreateObject(object)
	s.live.Store(path, generation)
}

// before serves the downloads of live objects that were put, and leaves all else
// to next. Any change through the API ends that.
func (s *shortcut) before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			s.live.Clear()
		}
		found, _ := s.live.Load(r.URL.Path)
		generation, ok := found.(string)
		if asked := r.URL.Query().Get("generation"); !ok || strings.HasPrefix(r.URL.Path, apiPath) || asked != "" && asked != generation {
			next.ServeHTTP(w, r)
			return
		}
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = "/"+generation+"/object", ""
		s.fake.HTTPHandler().ServeHTTP(w, r)
	})
}
