package main

import (
	"context"
	"slices"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/source"
)

func (a *app) get(ctx context.Context, operands []string) error {
	requests, err := a.requests(operands)
	if err != nil {
		return err
	}
	client, err := a.client()
	if err != nil {
		return err
	}

	checked := client.Check(requests...)
	if modfetch.Failures(checked) != nil {
		for i, result := range checked {
			a.report.AddRejected(source.Redact(requests[i].Source), result)
		}
		return nil
	}

	results, _ := client.Fetch(ctx, requests...) // The error repeats those of the results.
	a.report.AddDir("", results, nil)
	a.report.SummarizePlacing(false)
	return nil
}

// requests pairs the operands of get.
func (a *app) requests(operands []string) ([]modfetch.Request, error) {
	if len(operands) == 0 || len(operands)%2 != 0 {
		return nil, a.usageError("get takes pairs of SOURCE and DEST, but the number of arguments is %d", len(operands))
	}
	request := a.flags.request
	request.Mode = map[string]getter.Mode{"file": getter.ModeFile, "dir": getter.ModeDir}[a.flags.mode]
	request.Unpack = &a.flags.unpack
	if len(a.flags.fallbacks) > 0 {
		request.Fallbacks = &getter.Fallbacks{Sources: a.flags.fallbacks}
	}
	switch {
	case len(operands) == 2:
	case request.Version != "":
		return nil, invalid("--module-version goes with a single SOURCE",
			"give each address its own, as in 'hashicorp/consul/aws?version=0.11.0'")
	case request.Checksum != "" || request.Fallbacks != nil:
		return nil, invalid("--checksum and --fallback go with a single SOURCE", "run get for each, or list them in a manifest")
	}

	var requests []modfetch.Request
	for pair := range slices.Chunk(operands, 2) {
		if err := checkPath(pair[1]); err != nil {
			return nil, a.usageError("the DEST of pair %d: %w", len(requests)+1, err)
		}
		request.Source, request.Dest = pair[0], pair[1]
		a.flags.living.applyTo(&request)
		requests = append(requests, request)
	}
	return requests, nil
}
