package terraform

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/modfetch/modfetch/internal/address"
	"github.com/modfetch/modfetch/internal/atomicfile"
	"github.com/modfetch/modfetch/internal/fault"
)

// manifestName is the tools' record of an installed tree. Its format is theirs.
const manifestName = "modules.json"

// A record is the manifest's entry for one call.
type record struct {
	Key     string
	Source  string
	Version string `json:",omitempty"`
	Dir     string
}

type manifest struct {
	// Modules are sorted by key.
	Modules []record
	// byTool says that the tool wrote the file last. We end it with a newline,
	// and the tools do not.
	byTool bool
}

// readManifest returns an empty manifest for one that is missing or damaged.
func readManifest(modulesDir string) manifest {
	var m manifest
	data, err := os.ReadFile(filepath.Join(modulesDir, manifestName))
	if err != nil || json.Unmarshal(data, &m) != nil {
		return manifest{}
	}
	m.byTool = !bytes.HasSuffix(data, []byte("\n"))
	sortRecords(m.Modules)
	return m
}

func (m manifest) find(key string) (record, bool) {
	i, found := slices.BinarySearchFunc(m.Modules, key, func(r record, key string) int { return cmp.Compare(r.Key, key) })
	if !found {
		return record{}, false
	}
	return m.Modules[i], true
}

func sortRecords(records []record) {
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(a.Key, b.Key) })
}

// records describes a tree that was read without failure.
func (r *root) records() []record {
	records := []record{{Dir: "."}}
	for _, c := range r.calls() {
		rec := record{Key: c.key, Source: c.address.Recorded, Dir: c.dir.String()}
		if c.address.Kind == address.Registry {
			rec.Version = c.result.Entry.Version
		}
		records = append(records, rec)
	}
	sortRecords(records)
	return records
}

// writeJSON replaces a file in one step.
func writeJSON[T manifest | copyTimes](ctx context.Context, name string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return fault.Disk(err)
	}
	turn, err := atomicfile.Wait(ctx, name)
	if err != nil {
		return err
	}
	defer turn.End()
	return turn.Put(append(data, '\n'))
}
