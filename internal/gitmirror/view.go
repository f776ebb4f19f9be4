package gitmirror

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// ownBranches begins the names of the branches that a served repository has and its
	// origin has not. A clone gets only the commits that some branch or tag leads to.
	ownBranches = branches + "modfetch-"
	// defaultBranch is what HEAD names, since a lock does not tell the origin's name for it.
	defaultBranch = ownBranches + "default"
)

// soundPacks waits for packs, and returns by commit those that the mirror has. One
// damaged commit does not keep the others from being served.
func soundPacks(ctx context.Context, entries []*cachedPack) (map[string]pack, error) {
	packs := map[string]pack{}
	for _, entry := range entries {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-entry.loaded:
		}
		if entry.err == nil {
			packs[entry.commit] = entry.pack
		} else if !isLacking(entry.err) {
			return nil, entry.err
		}
	}
	return packs, nil
}

// commitsToServe returns the ids of a repository's commits. If its origin has changed
// from SHA-1 to SHA-256, it leaves out the former, since a repository cannot have both.
func commitsToServe(repository *Repository) []string {
	ids := slices.Sorted(maps.Keys(repository.Commits))
	longest := len(slices.MaxFunc(ids, func(a, b string) int { return len(a) - len(b) }))
	return slices.DeleteFunc(ids, func(id string) bool { return len(id) != longest })
}

// writeView makes dir, which lies beside the packs' directories, a repository that has
// their commits under the given names.
func writeView(dir string, names map[string]string, packs map[string]pack) error {
	var refs, shallow, alternates strings.Builder
	isCloned := map[string]bool{}
	for name, id := range names {
		if name == head {
			name = defaultBranch
		}
		if _, isSound := packs[id]; isSound {
			fmt.Fprintf(&refs, "%s %s\n", id, name)
			isCloned[id] = isCloned[id] || strings.HasPrefix(name, branches) || strings.HasPrefix(name, tags)
		}
	}
	ids := slices.Sorted(maps.Keys(packs))
	if _, hasDefault := packs[names[head]]; !hasDefault {
		notice, err := writeNotice(dir, ids[0])
		if err != nil {
			return err
		}
		fmt.Fprintf(&refs, "%s %s\n", notice, defaultBranch)
	}
	for _, id := range ids {
		if !isCloned[id] {
			fmt.Fprintf(&refs, "%s %s%s\n", id, ownBranches, id)
		}
		if slices.ContainsFunc(packs[id].parents, func(parent string) bool { return packs[parent].dir == "" }) {
			fmt.Fprintln(&shallow, id)
		}
		fmt.Fprintf(&alternates, "../../%s/objects\n", filepath.Base(packs[id].dir))
	}
	return initBare(dir, ids[0], map[string]string{
		"packed-refs": refs.String(), "shallow": shallow.String(), "objects/info/alternates": alternates.String(),
	})
}
