package git_test

import (
	"fmt"
	"maps"

	getter "github.com/hashicorp/go-getter"

	"github.com/modfetch/modfetch/gogetter/git"
)

// A program on go-getter adopts modfetch's getter by changing one entry.
func ExampleGitGetter() {
	getters := maps.Clone(getter.Getters)
	getters["git"] = new(git.GitGetter)

	// This address is refused before anything is fetched.
	err := getter.Get("vendor/vpc", "git::https://example.com/infra.git?tag=v1.2.0", getter.WithGetters(getters))
	fmt.Println(err)
	// Output:
	// error downloading 'https://example.com/infra.git?tag=v1.2.0': a git address has no parameter "tag"
	// hint: the parameters are ref (a branch, tag or commit), depth, version, tag_prefix and sshkey
}
