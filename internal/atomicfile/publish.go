package atomicfile

import (
	"context"
	"crypto/rand"
	"io"
	"path/filepath"
)

// Publish gives path the content that write produces, and waits for no other writer.
// It suits a file that is named after its content, of which any writer's copy will do.
// [TidyAll] removes what it leaves if it is killed.
func Publish(ctx context.Context, path string, write func(io.Writer) error) error {
	// The turn at a name of its own shows others that the temporary file is in use.
	private := filepath.Join(filepath.Dir(path), rand.Text()+"."+filepath.Base(path))
	turn, err := Wait(ctx, private)
	if err != nil {
		return err
	}
	defer turn.End()
	return turn.replace(path, write, true)
}
