package transport

import (
	"testing"

	"github.com/modfetch/modfetch/internal/waiting"
)

func TestPromptHoldsNoLockThatOtherRunsNeed(t *testing.T) {
	isLocked := true
	ctx := waiting.WithUnlock(t.Context(), func() { isLocked = false })
	terminal := NewTerminal(false, func() {
		if isLocked {
			t.Error("the user is asked while the lock is held")
		}
	})
	if err := terminal.acquire(ctx); err != nil || isLocked {
		t.Errorf("got %v, and the lock is held: %t", err, isLocked)
	}
}
