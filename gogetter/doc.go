// Package gogetter lets a program on modfetch use a go-getter Getter: see [Wrap].
//
// For the other direction, packages gogetter/git and gogetter/gcs have replacements
// for go-getter's own getters. No other package of modfetch imports go-getter.
package gogetter
