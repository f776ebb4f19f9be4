package server

import (
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	gogetter "github.com/hashicorp/go-getter"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/getter/registry"
	"github.com/modfetch/modfetch/internal/mirrorformat"
	"github.com/modfetch/modfetch/internal/testing/testserver"
	"github.com/modfetch/modfetch/lock"
)

// locate returns the path and query that a request for a download leads to.
func (s *site) locate(download string, header ...string) string {
	s.t.Helper()
	location, err := (&url.URL{Path: download}).Parse(s.want(http.StatusOK, download, "", header...).header.Get("X-Terraform-Get"))
	s.must(err)
	return location.String()
}

// unpack downloads an archive, and unpacks it with the tools' own library.
func (s *site) unpack(target string) files {
	s.t.Helper()
	dir := files{"archive": s.want(http.StatusOK, target, "").body}.Write(s.t, s.t.TempDir())
	s.must(new(gogetter.TarGzipDecompressor).Decompress(filepath.Join(dir, "out"), filepath.Join(dir, "archive"), true, 0))
	return testserver.ReadFiles(s.t, filepath.Join(dir, "out"))
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func TestRegistryGivesEachVersionItsFiles(t *testing.T) {
	s := newSite(t)
	s.seedLabel("v1.10.0", files{"main.tf": "# 1.10.0"})
	s.seedLabel("1.9.0", files{"main.tf": "# before the tag moved"})
	s.seedLabel("1.9.0", files{"main.tf": "# 1.9.0"})
	// Neither a subdirectory, nor a module without the rest of its package, replaces that.
	s.seed(lock.Entry{Source: labelSource + "//sub?version=2.0.0", Version: "2.0.0"}, files{"main.tf": "# sub"})
	s.seed(lock.Entry{Source: labelSource, Version: "1.9.0"}, files{"main.tf": "# a part"})
	s.start(Options{})

	s.want(200, labelPath+"/versions", `{"modules":[{"versions":[{"version":"1.0.0"},{"version":"1.9.0"},{"version":"v1.10.0"}]}]}`)
	for asked, want := range map[string]string{"1.0.0": "# 1.0.0", "1.9.0": "# 1.9.0", "1.10.0": "# 1.10.0", "v1.10.0": "# 1.10.0"} {
		if got := s.unpack(s.locate(labelPath + "/" + asked + "/download")); got["main.tf"] != want {
			t.Errorf("version %s has %q", asked, got)
		}
	}
	s.want(404, labelPath+"/2.0.0/download", "lacks version 2.0.0 of the module "+labelSource+"; to add it, run `modfetch mirror seed")
	s.want(404, "/modules/other.example.com/acme/label/null/versions", "lacks the module other.example.com/acme/label/null")
	s.want(200, "/.well-known/terraform.json", `"/modules/registry.example.com/"`, "Host", "registry.example.com")
	s.want(404, "/.well-known/terraform.json", "other.example.com", "Host", "other.example.com")
	s.stop()
	if log := s.log.String(); !strings.Contains(log, "status=404") || !strings.Contains(log, "lacks version 2.0.0") {
		t.Errorf("the log does not say what to seed:\n%s", log)
	}
}

func TestLocationSpellsTheSubdirectoryAsItIs(t *testing.T) {
	s := newSite(t).start(Options{})
	for subdir, base := range map[string]string{"modules/a": "../../../../../..", "*": "", "a b/é": s.base, "../out": "", "a?archive=zip": ""} {
		digest := s.seed(lock.Entry{Source: "example.com/acme/a/b", Package: true, Version: "1.0.0", Subdir: subdir}, files{"a": ""})
		got := s.ask(http.MethodGet, "/modules/example.com/acme/a/b/1.0.0/download").header.Get("X-Terraform-Get")
		if base == "" && strings.Contains(got, subdir) || base != "" && got != base+packagePath(digest)+"//"+subdir {
			t.Errorf("the location for %q is %q", subdir, got)
		}
	}
}

func TestPublicRegistriesStandInForEachOther(t *testing.T) {
	s := newSite(t)
	s.seed(lock.Entry{Source: "acme/vpc/aws", Version: "1.0.0"}, files{"main.tf": "# no host"})
	s.seed(lock.Entry{Source: registry.OpenTofuHost + "/acme/vpc/aws", Package: true, Version: "2.0.0"}, files{"main.tf": "# tofu"})
	s.start(Options{})
	for _, host := range []string{registry.TerraformHost, registry.OpenTofuHost} {
		s.want(200, "/modules/"+host+"/acme/vpc/aws/versions", `[{"version":"1.0.0"},{"version":"2.0.0"}]`)
	}
	s.want(404, "/modules/registry.example.com/acme/vpc/aws/versions", "lacks")
}

func TestLinksAreSentAsCopies(t *testing.T) {
	s := newSite(t)
	large, script := noise(maxBuffered+1), testserver.Exec("#!/bin/sh\n")
	digest := s.seedLabel("2.0.0", files{
		"a/early": testserver.Link("../large"), "large": large, "z/late": testserver.Link("../a/early"),
		"bin/run": script, "bin/same-text": "#!/bin/sh\n", "tools": testserver.Link("bin"),
		"dangling": testserver.Link("nothing"), "z/top": testserver.Link(".."), "z/out": testserver.Link("../../secret"),
	})
	want := files{
		"a/early": large, "large": large, "z/late": large,
		"bin/run": script, "bin/same-text": "#!/bin/sh\n", "tools/run": script, "tools/same-text": "#!/bin/sh\n",
	}
	s.start(Options{})
	for range 2 { // The second time, the check is remembered.
		if diff := want.Diff(s.unpack(packagePath(digest))); diff != "" {
			t.Fatalf("%.1000s", diff)
		}
	}
	if log := s.log.String(); !strings.Contains(log, `links=["dangling", "z/out", "z/top"]`) {
		t.Errorf("the log does not name the links that were left out:\n%s", log)
	}

	// The copies count against the limit.
	s.start(Options{Limits: getter.Limits{MaxSize: 2 * maxBuffered}})
	s.want(500, packagePath(digest), "log says why")
}

func TestToolsGetNoDamagedPackage(t *testing.T) {
	s := newSite(t)
	digest, other := s.seedLabel("2.0.0", files{"main.tf": "# right"}), s.seedLabel("3.0.0", files{"main.tf": "# another module"})
	s.start(Options{})
	s.want(200, packagePath(digest), "")

	s.must(os.Rename(filepath.Join(s.dir, mirrorformat.ArchiveName(other)), filepath.Join(s.dir, mirrorformat.ArchiveName(digest))))
	s.want(500, packagePath(digest), "damaged; seeding it again repairs it")
	s.want(404, packagePath(other), "modfetch mirror seed")

	s.seedLabel("2.0.0", files{"main.tf": "# right"})
	s.want(200, packagePath(digest), "")
}

func TestNewSeedIsSeenAndAnUnchangedIndexIsNotRead(t *testing.T) {
	s := newSite(t).start(Options{})
	wantReads := func(want int) {
		t.Helper()
		if got := strings.Count(s.log.String(), "read an index"); got != want {
			t.Fatalf("the index was read %d times, want %d", got, want)
		}
	}
	for range 5 {
		s.want(404, labelPath+"/2.0.0/download", "")
	}
	wantReads(1)
	s.seedLabel("2.0.0", files{"main.tf": "# 2.0.0"})
	for range 5 {
		s.want(200, labelPath+"/2.0.0/download", "")
	}
	wantReads(2)

	// While the index is half copied, only the health check fails.
	whole := s.want(200, "/"+mirrorformat.IndexName, "2.0.0").body
	files{mirrorformat.IndexName: whole[:len(whole)/2]}.Write(t, s.dir)
	s.want(200, labelPath+"/2.0.0/download", "")
	s.want(503, "/healthz", "cannot be read")
	files{mirrorformat.IndexName: whole}.Write(t, s.dir)
	s.want(200, "/healthz", "ok")
}
