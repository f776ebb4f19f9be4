package gettertest

import (
	"context"
	"errors"
	"fmt"

	"github.com/modfetch/modfetch/getter"
)

var errTree = errors.New("gettertest: this Tree takes nothing")

func checkTreeError(t *trial) {
	src, m := t.publish(version(1)), t.machine()
	it := &item{src: src, getter: t.New(), beforeAdd: func() error { return errTree }}
	m.run(it)
	t.expectTreeError(it)
	t.expect("a fetch after one whose Tree failed", m.get(src), version(1))
}

func (t *trial) expectTreeError(it *item) {
	t.Helper()
	if !errors.Is(it.err, errTree) || isTransient(it.err) {
		t.Fatalf("a Tree that fails: the error is %v, want one that wraps the Tree's and is not a TransientError", it.err)
	}
}

func checkLimits(t *trial) {
	files := version(1)
	files["large.bin"] = File{Content: randomText(64 << 10)}
	src := t.publish(files)
	for _, limits := range []getter.Limits{{MaxSize: 32 << 10}, {MaxEntries: 2}} {
		m := t.machine()
		m.env.Limits = limits
		if err := m.get(src).err; !errors.Is(err, getter.ErrLimit) || isTransient(err) {
			t.Fatalf("a package past %+v: the error is %v, want one that matches ErrLimit and is not a TransientError", limits, err)
		}
	}
}

func checkCancelled(t *trial) {
	src := t.publish(version(1))
	done := t.expect("the first fetch", t.machine().get(src), version(1))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	// A getter that learns pins only by fetching has nothing to stop here.
	it := &item{src: src, getter: t.New()}
	t.machine().resolve(ctx, it)
	if it.err != nil && !errors.Is(it.err, context.Canceled) {
		t.Fatalf("Resolve with a cancelled context: the error does not match context.Canceled: %v", it.err)
	}
	it = t.locked(done)
	t.machine().fetch(ctx, it)
	if !errors.Is(it.err, context.Canceled) {
		t.Fatalf("Fetch with a cancelled context: the error is %v, want one that matches context.Canceled", it.err)
	}
}

// A fetch that is cancelled part way either fails or is whole, and leaves an
// Env.Dir that works.
func checkInterrupted(t *trial) {
	files := Files{}
	for i := range 40 {
		files[fmt.Sprintf("%02d.tf", i)] = File{Content: fmt.Sprintf("# file %d\n", i)}
	}
	src, m := t.publish(files), t.machine()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	it := &item{src: src, getter: t.New(), beforeAdd: func() error { cancel(); return nil }}
	m.resolve(ctx, it)
	m.fetch(ctx, it)
	if it.err == nil {
		t.expect("a fetch that was cancelled part way, and reported no error", it, files)
	} else if !errors.Is(it.err, context.Canceled) {
		t.Fatalf("a fetch that was cancelled part way: the error does not match context.Canceled: %v", it.err)
	}
	t.expect("a fetch after a cancelled one", m.get(src), files)
}
