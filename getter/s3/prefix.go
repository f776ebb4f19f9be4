package s3

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/download"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/retry"
	"github.com/modfetch/modfetch/internal/stage"
	"github.com/modfetch/modfetch/internal/unpack"
)

const listingPinPrefix = "listing:"

// An object is one file of a prefix.
type object struct {
	key  string
	name string // its path in the package
	etag string
	size int64
	// modified stands in for the ETag on a server that lists none.
	modified time.Time
}

// list returns the files under the target's prefix, sorted by name. It stops as
// soon as they are too many.
func (t *target) list(ctx context.Context) ([]object, error) {
	prefix := t.key
	if t.mayBeObject() {
		prefix += "/"
	}
	limits := stage.LimitsOf(t.env.Limits)
	var objects []object
	var entries int
	var token string
	for {
		page, err := t.bucket.List(ctx, prefix, token)
		if err != nil {
			return nil, err
		}
		for _, listed := range page.Contents {
			o := object{key: aws.ToString(listed.Key), etag: bareETag(listed.ETag), size: aws.ToInt64(listed.Size)}
			if o.etag == "" {
				o.modified = aws.ToTime(listed.LastModified)
			}
			// Consoles make a folder as an object whose key ends in a slash.
			name, underPrefix := strings.CutPrefix(o.key, prefix)
			if underPrefix && !strings.HasSuffix(o.key, "/") {
				o.name = path.Clean(strings.TrimLeft(name, "/"))
				objects = append(objects, o)
			}
		}
		entries += max(1, len(page.Contents)) // An empty page counts, so that no listing is endless.
		if err := limits.CheckEntries(entries); err != nil {
			return nil, err
		}
		if !aws.ToBool(page.IsTruncated) {
			break
		}
		next := aws.ToString(page.NextContinuationToken)
		if next == "" || next == token {
			return nil, getter.Errorf(getter.ErrIntegrity, "the server cut the listing short, and gave no way to continue it")
		}
		token = next
	}
	if len(objects) == 0 {
		return nil, getter.WithHint(getter.Errorf(getter.ErrNotFound, "the bucket %s holds no object or prefix %q", t.bucket.Name, t.key),
			"keys are case-sensitive, and a prefix must be a whole directory name")
	}
	if err := t.spec.CheckDir(); err != nil {
		return nil, err
	}
	return checkPaths(objects)
}

// checkPaths refuses keys that no directory can hold side by side. Left to the
// tree, the outcome would depend on which download ends first.
func checkPaths(objects []object) ([]object, error) {
	dirs := map[string]bool{}
	for _, o := range objects {
		if o.name == "." || !fs.ValidPath(o.name) {
			return nil, getter.Errorf(getter.ErrIntegrity, "the key %q does not name a file inside the prefix", o.key)
		}
		for dir := path.Dir(o.name); dir != "." && !dirs[dir]; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	// Some tools mark a folder with an empty object of the folder's name.
	objects = slices.DeleteFunc(objects, func(o object) bool { return o.size == 0 && dirs[o.name] })
	slices.SortFunc(objects, func(a, b object) int { return strings.Compare(a.name, b.name) })
	for i, o := range objects {
		if dirs[o.name] || i > 0 && objects[i-1].name == o.name {
			return nil, getter.WithHint(getter.Errorf(getter.ErrIntegrity, "the key %q needs the same path as another key", o.key),
				"rename or remove one of them")
		}
	}
	return objects, nil
}

// listingPin changes when a file is added, removed, renamed or replaced.
func listingPin(objects []object) getter.Pin {
	sum := sha256.New()
	for _, o := range objects {
		_, _ = fmt.Fprintf(sum, "%s\x00%s\x00%d\x00%d\x00", o.name, o.etag, o.size, o.modified.Unix()) // A hash takes every write.
	}
	return getter.Pin(fmt.Sprintf("%s%x", listingPinPrefix, sum.Sum(nil)))
}

func (t *target) fetchPrefix(ctx context.Context, objects []object, job *getter.Job) (getter.Pin, error) {
	var wanted []object
	var size int64
	for _, o := range objects {
		if download.Needs(job.Paths, o.name) && !listing.InGitDir(o.name) && unpack.Wants(job.Tree, o.name, false) {
			wanted, size = append(wanted, o), size+o.size
		} else if err := job.Tree.Dir(path.Dir(o.name)); err != nil {
			return "", err
		}
	}
	if err := stage.LimitsOf(t.env.Limits).CheckSize(size); err != nil {
		return "", err
	}
	t.env = t.env.Transfer(t.src, 0, size)
	// The pipeline would start the whole prefix again for one refused request.
	retryer := awsretry.NewStandard(func(o *awsretry.StandardOptions) {
		o.MaxAttempts, o.MaxBackoff = 3, time.Second
		o.RateLimiter = ratelimit.None // When its quota is spent, the error no longer holds the server's answer.
	})
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(maxRequests)
	for _, o := range wanted {
		if groupCtx.Err() != nil {
			break
		}
		group.Go(func() error { return t.fetchFile(groupCtx, o, retryer, job.Tree) })
	}
	return listingPin(objects), cmp.Or(group.Wait(), ctx.Err())
}

// fetchFile delivers exactly the listed object, so that an upload during the
// fetch cannot yield a tree that its pin does not describe.
func (t *target) fetchFile(ctx context.Context, listed object, retryer aws.Retryer, tree getter.Tree) error {
	changed := &getter.TransientError{Err: fmt.Errorf("the object %q changed while its prefix was fetched", listed.key)}
	content, err := retry.WhileThrottled(ctx, func() (*s3.GetObjectOutput, error) {
		return t.bucket.Get(ctx, listed.key, "", func(o *s3.Options) { o.Retryer = retryer })
	})
	if errors.Is(err, getter.ErrNotFound) {
		return changed
	} else if err != nil {
		return fmt.Errorf("reading %q: %w", listed.key, err)
	}
	defer content.Body.Close()
	etag := bareETag(content.ETag)
	if etag != "" && listed.etag != "" && etag != listed.etag {
		return changed
	}
	return tree.File(listed.name, 0o644, aws.ToInt64(cmp.Or(content.ContentLength, &listed.size)), download.Progress(t.env, content.Body))
}
