# Written by modfetch. Commit this file; to move a pin, run with --update.
version = 2

source "git::https://example.com/infra.git//modules/vpc?ref=v1.2.0" {
  pin     = "3f2a9c1d5e7b8a6c4d2e0f1a3b5c7d9e8f6a4b2c"
  digest  = "mf1:1111111111111111111111111111111111111111111111111111111111111111"
  binding = "e92748bb114138dd"
}

source "https://example.com/$\u007bnot.code}/\"café\".zip" {
  digest  = "mf1:2222222222222222222222222222222222222222222222222222222222222222"
  binding = "9043d3c3d3a768d4"
}

package "example.com/acme/network/aws?version=~>5.0" {
  version  = "5.1.2"
  location = "git::https://example.com/network.git?ref=v5.1.2"
  subdir   = "modules/core"
  pin      = "0123456789abcdef0123456789abcdef01234567"
  digest   = "mf1:3333333333333333333333333333333333333333333333333333333333333333"
  binding  = "5ccf4e203d792ca2"
}

package "git::https://example.com/app.git?ref=89abcdef0123456789abcdef0123456789abcdef" {
  environments = "* prod.tfvars"
  pin          = "89abcdef0123456789abcdef0123456789abcdef"
  digest       = "mf1:4444444444444444444444444444444444444444444444444444444444444444"
  binding      = "cac4bbf6f376079e"
}
