//go:build unix

package disk

import (
	"errors"
	"io"
	"io/fs"
	"runtime"

	"golang.org/x/sys/unix"
)

// A Dir is an open directory in which names are created, each exclusively and none
// through a link. A name is one step of a path.
//
// It makes the system calls itself. os.Root would offer each new file to the
// network poller, and a warm run does little else than create files.
type Dir struct {
	fd   int
	path string
}

// OpenDir opens the directory at path, which must not be a link.
func OpenDir(path string) (*Dir, error) { return openDir(unix.AT_FDCWD, path, path) }

func openDir(parent int, name, path string) (*Dir, error) {
	dir := &Dir{path: path}
	err := retryInterrupted(func() (err error) {
		dir.fd, err = unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return dir, nil
}

// Path returns the path by which the directory was reached.
func (d *Dir) Path() string { return d.path }

// Close closes the directory.
func (d *Dir) Close() error { return unix.Close(d.fd) }

// Mkdir makes a directory and opens it.
func (d *Dir) Mkdir(name string) (*Dir, error) {
	if err := d.do("mkdir", name, func() error { return unix.Mkdirat(d.fd, name, 0o777) }); err != nil {
		return nil, err
	}
	return openDir(d.fd, name, d.path+"/"+name)
}

// Create makes a file and opens it for writing.
func (d *Dir) Create(name string, perm fs.FileMode) (io.WriteCloser, error) {
	file := &newFile{dir: d, name: name}
	err := d.do("open", name, func() (err error) {
		file.fd, err = unix.Openat(d.fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, uint32(perm))
		return err
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Symlink makes a symbolic link.
func (d *Dir) Symlink(target, name string) error {
	return d.do("symlink", name, func() error { return unix.Symlinkat(target, d.fd, name) })
}

// LinkFrom gives the symbolic link of the same name in other a hard link here.
func (d *Dir) LinkFrom(other *Dir, name string) error {
	if runtime.GOOS != "linux" {
		return errors.ErrUnsupported // Not every file system of macOS can do that.
	}
	return d.do("link", name, func() error { return unix.Linkat(other.fd, name, d.fd, name, 0) })
}

func (d *Dir) do(op, name string, call func() error) error {
	if err := retryInterrupted(call); err != nil {
		return &fs.PathError{Op: op, Path: d.path + "/" + name, Err: err}
	}
	return nil
}

// retryInterrupted repeats a system call that a signal has interrupted.
func retryInterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

type newFile struct {
	dir  *Dir
	name string
	fd   int
}

func (f *newFile) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		err = f.dir.do("write", f.name, func() error {
			n, err := unix.Write(f.fd, data[written:])
			if n == 0 && err == nil {
				return io.ErrShortWrite
			}
			written += max(n, 0)
			return err
		})
	}
	return written, err
}

func (f *newFile) Close() error {
	// It is not repeated after a signal, since the descriptor is gone either way.
	if err := unix.Close(f.fd); err != nil {
		return &fs.PathError{Op: "close", Path: f.dir.path + "/" + f.name, Err: err}
	}
	return nil
}
