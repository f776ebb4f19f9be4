package git_test

import (
	"context"
	"fmt"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/git"
	"github.com/modfetch/modfetch/source"
)

// Programs pass the getter to modfetch.New, under the name "git". Called
// directly, it reports each source's failure on that source, with hints.
func ExampleNew() {
	src, err := source.Parse("git::https://example.com/infra.git?tag=v1.2.0")
	if err != nil {
		fmt.Println(err)
		return
	}
	query := &getter.Query{Source: src}
	if err := git.New(git.Options{}).Resolve(context.Background(), getter.Env{}, []*getter.Query{query}); err != nil {
		fmt.Println(err)
	}
	fmt.Println(query.Err)
	fmt.Println(getter.Hints(query.Err)[0])
	// Output:
	// a git address has no parameter "tag"
	// the parameters are ref (a branch, tag or commit), depth, version, tag_prefix and sshkey
}
