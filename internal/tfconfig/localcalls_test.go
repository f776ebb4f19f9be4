package tfconfig

import "testing"

func TestMayHavePathSource(t *testing.T) {
	for text, want := range map[string]bool{
		"source = \"acme/vpc/aws\" # pinned\r\n":      false,
		`resource "a" "b" { source_arn = var.arn }`:   false,
		`module "a" { source="git::https://x/y" }`:    false,
		`source = "./net"`:                            true,
		`source = "\u002e/net"`:                       true,
		`source = "${local.top}/net"`:                 true,
		`source = local.net`:                          true,
		`source /* here */ = "./net"`:                 true,
		`source = "a" == var.kind ? "./a" : "./b"`:    true,
		"source = \"acme/vpc/aws\"\nsource = \"./a\"": true,
	} {
		if got := mayHavePathSource([]byte(text)); got != want {
			t.Errorf("%q: got %t", text, got)
		}
	}
}
