package s3

import (
	"strings"
	"testing"

	"github.com/modfetch/modfetch/getter/gettertest"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/testing/gettercheck"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/source"
)

func TestResume(t *testing.T) {
	f, env := newFakeS3(t, testserver.Options{}, nil), gettertest.NewEnv(t)
	r := request{Address: f.bucket + "/big", Env: &env}
	breakOff := func() {
		f.Inject(testserver.Fault{Match: "GET", Reset: true, After: 100_000})
		gettercheck.Refuses(t, New(), r, gettercheck.ErrTransient, "broke")
		f.Reset()
	}
	old, fresh := strings.Repeat("old", 100_000), strings.Repeat("new", 100_000)
	f.put(t, "big", old)
	breakOff()
	breakOff()
	var start, total int64
	hidden.Set(&env, func(_ source.Source, from, size int64) func(int64) {
		start, total = from, size
		return func(int64) {}
	})
	gettercheck.Gives(t, New(), r, gettercheck.Plain("big", old))
	if f.Bytes() != 100_000 || start != 200_000 || total != 300_000 {
		t.Errorf("%d bytes were sent, and reported from %d of %d", f.Bytes(), start, total)
	}

	breakOff()
	f.put(t, "big", fresh)
	gettercheck.Gives(t, New(), r, gettercheck.Plain("big", fresh))

	// The pin is that of the kept start, but the object is no longer.
	r.Pin = gettercheck.Gives(t, New(), r, gettercheck.Plain("big", fresh))
	breakOff()
	f.put(t, "big", old)
	gettercheck.Gives(t, New(), r, gettercheck.Plain("big", old))
}

func TestInspect(t *testing.T) {
	f, files := newFakeS3(t, testserver.Options{}, nil), gettercheck.Plain("tool", "v1")
	packed := gettercheck.Tgz(t, files)
	f.put(t, "m.tgz", packed)
	if gettercheck.Inspects(t, New(), request{Address: f.bucket + "/m.tgz"}, files) != packed {
		t.Error("other bytes were shown")
	}
}
