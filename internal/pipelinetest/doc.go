// Package pipelinetest holds the tests of the pipeline as a whole. They use only what
// package modfetch exports, with getters of their own.
package pipelinetest
