package acquire

import (
	"os"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/disk"
	"github.com/modfetch/modfetch/warning"
)

// checkUnpacking fails a snapshot that its task's options do not admit, and one that has
// moved from the pin which the lock has for other options.
func checkUnpacking(s Snapshot) Snapshot {
	if s.Err != nil || s.Files == nil {
		return s
	}
	s.Err = s.Task.Unpack.Admit(s.Files.Contents())
	if s.Task.KeepsPin() && s.Entry.Pin != s.Task.Locked.Pin {
		s.Err = hint.With(getter.Errorf(getter.ErrIntegrity, "the source is locked at %s with other options of unpacking, but only %s can be had",
			s.Task.Locked.Pin, s.Entry.Pin), "if the change is expected, accept it with {}", hint.Update)
	}
	if s.Err != nil {
		s.Files = nil
	}
	return s
}

// withLostModes warns of the files whose modes the snapshot lacks. A whole package gets
// no warning, since it cannot have them.
func (s Snapshot) withLostModes(paths []string, newFilesArePrivate func() bool) Snapshot {
	switch {
	case len(paths) == 0 || s.Task.Request.Package:
		return s
	case s.Task.Unpack.Preserve:
		return s.withWarning(warning.LeftOut, "left out the setuid or setgid bit of "+enumerate(paths))
	case newFilesArePrivate():
		return s
	default:
		return s.withWarning(warning.ModeWidened, "modes are not preserved, so others may be able to read what is private in the source: "+enumerate(paths))
	}
}

// newFilesArePrivate reports whether the umask keeps everyone else out. It makes a file to
// see, since the umask cannot be read without being changed.
func (s *openStore) newFilesArePrivate() bool {
	dir, err := s.cache.TempDir()
	if err != nil {
		return false
	}
	file, err := disk.CreateTemp(dir, 0o666)
	if err != nil {
		return false
	}
	defer os.Remove(file.Name())
	defer file.Close()
	info, err := file.Stat()
	return err == nil && info.Mode()&0o044 == 0
}
