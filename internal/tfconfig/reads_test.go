package tfconfig

import (
	"io/fs"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
)

func readsIn(t *testing.T, name, text string) Reads {
	t.Helper()
	reads, err := FindReads(new(Parser), Dir{Package: fstest.MapFS{name: {Data: []byte(text)}}, Path: "."})
	if err != nil {
		t.Fatal(err)
	}
	return reads
}

func TestFindReads(t *testing.T) {
	paths := func(names ...string) Reads { return Reads{Paths: names} }
	for text, want := range map[string]Reads{
		`file("${path.module}/a/b.txt")`:              paths("./a/b.txt"),
		`"${path.module}/../../t/x.tpl"`:              paths("./../../t/x.tpl"),
		`"${path.module}/a/b${var.c}"`:                paths("./a/"),
		`"${path.module}/my files/x"`:                 paths("./"),
		`"${path.module}"`:                            paths("."),
		`fileset(path . module, "*")`:                 paths("."),
		`"${path.module}/${var.a}/../b"`:              {Paths: []string{"./"}, GoesUp: true},
		`"${path.module}/.." + "${path.module}/a b"`:  paths("./..", "./"),
		`"cd ${path.module}/.. && make"`:              {Paths: []string{"./"}, GoesUp: true},
		`join("/", [path.module, ".."])`:              {Paths: []string{"."}, GoesUp: true},
		`replace(abspath(path.module), "/a$/", "")`:   {Paths: []string{"."}, GoesUp: true},
		`trim(file("${path.module}/a"), " ")`:         paths("./a"),
		`source = "../../a"`:                          {},
		`file_source = "../a"`:                        {GoesUp: true},
		`data "external" "a" {}`:                      {RunsPrograms: true},
		`data external a {}`:                          {RunsPrograms: true},
		`{"data": {"external": {}}}`:                  {RunsPrograms: true},
		`resource "address" "external" {}`:            {},
		`merge(list...) # and so on...`:               {},
		`source = "./.terraform/modules/lib/net"`:     {},
		`file(".terraform/modules/a.b/x")`:            {Packages: []string{"a.b"}},
		`"${path.root}/.terraform/modules/a${var.b}"`: {Packages: []string{""}},
	} {
		if got := readsIn(t, "main.tf", text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
	if got := readsIn(t, "main.tf.json", `{"a": "${\u0070ath.module}\/x"}`); !reflect.DeepEqual(got, paths("./x")) {
		t.Errorf("JSON gave %+v", got)
	}
}

func TestAFileThatIsNotTextHidesNoReads(t *testing.T) {
	files := fstest.MapFS{
		"main.tf":      {Data: []byte(`file(".terraform/modules/a/x")`)},
		"utf16.tfvars": {Data: []byte("\xff\xfea\x00")},
		"gone.tfvars":  {Data: []byte("nowhere"), Mode: fs.ModeSymlink},
	}
	got, err := FindReads(new(Parser), Dir{Package: files, Path: "."})
	if err != nil || !reflect.DeepEqual(got, Reads{Packages: []string{"a"}}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzFindReads(f *testing.F) {
	f.Add(`"${path.module}/../a" ".." .terraform/modules/ \u002e \/`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"main.tf", "main.tf.json"} {
			if reads := readsIn(t, name, text+` "${path.module}"`); len(reads.Paths) == 0 || !strings.HasPrefix(reads.Paths[0], ".") {
				t.Errorf("got %+v", reads)
			}
		}
	})
}
