package http_test

import "testing"

func TestResolveOnlyReadsNoChangedFile(t *testing.T) {
	s := newSite(t)
	address := s.put("/a.txt", []byte("old"))
	old := s.gives(address, one("a.txt", "old"))
	s.env.ResolveOnly = true
	if pin := s.resolve(address).Pin; pin != old.Pin {
		t.Errorf("an unchanged file has the pin %q, want %q", pin, old.Pin)
	}
	s.put("/a.txt", []byte("new"))
	var received int64
	s.env.Progress = func(n int64) { received += n }
	if pin := s.resolve(address).Pin; pin != "" || received != 0 {
		t.Errorf("a changed file has the pin %q after %d bytes, want none", pin, received)
	}
	s.gives(address, one("a.txt", "new"))
}
