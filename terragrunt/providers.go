package terragrunt

import (
	"context"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/internal/hidden"
	"github.com/modfetch/modfetch/internal/workdir"
	"github.com/modfetch/modfetch/terraform"
)

// ProviderLocks returns the text of the .terraform.lock.hcl that each unit will have in its
// working directory, by the unit's directory. It is nil for one that will have none. A stack
// need not have been generated. Like [Requests], it places nothing.
//
// With an error, the result has the units that could be read.
func ProviderLocks(ctx context.Context, client *modfetch.Client, options Options, dirs ...string) (map[string][]byte, error) {
	run, err := client.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer run.Close()
	ctx, withUnits, err := newJob(client, run, options, toInspect).read(ctx, dirs)
	if err != nil {
		return nil, err
	}
	_, err = terraform.Requests(ctx, client, withUnits)
	locks := map[string][]byte{}
	batch, _ := hidden.Get[*workdir.Batch](withUnits)
	for _, u := range batch.Units {
		if !u.IsStack && u.Err == nil {
			locks[u.Dir] = u.ProviderLock
		}
	}
	return locks, err
}
