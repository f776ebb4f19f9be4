//go:build unix

package testserver

import (
	"errors"
	"net"
	"syscall"
	"testing"
	"time"
)

func TestCloseOutlastsACopyOfTheSocket(t *testing.T) {
	l := listen(t)
	inherited, err := l.File() // as a process has that is just being started
	check(t, err)
	time.AfterFunc(20*time.Millisecond, func() { _ = inherited.Close() })

	check(t, l.Close())
	if _, err := net.Dial("tcp", l.Addr().String()); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a connection got %v, want a refusal", err)
	}
}
