package e2e

import (
	"io"
	"log"
	"net/http"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/rogpeppe/go-internal/testscript"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/modfetch/modfetch/internal/testing/testgcs"
	"github.com/modfetch/modfetch/internal/testing/testregistry"
	"github.com/modfetch/modfetch/internal/testing/testserver"
)

// bucket is the one bucket of the GCS and S3 servers.
const bucket = "bucket"

// A story holds the servers of one script.
type story struct {
	t       testing.TB
	git     *testserver.GitServer
	repos   map[string]*testserver.Repo
	gcs     *testgcs.Server
	s3      *s3mem.Backend
	oci     *testserver.Server
	modules *testregistry.Registry

	servers []*testserver.Server
	counted int // the requests that the last "requests" command saw
}

type storyKey struct{}

func storyOf(ts *testscript.TestScript) *story { return ts.Value(storyKey{}).(*story) }

func setVars(ts *testscript.TestScript, vars ...string) {
	for _, entry := range vars {
		name, value, _ := strings.Cut(entry, "=")
		ts.Setenv(name, value)
	}
}

// serve KIND... starts servers, and points the environment at them:
//
//	git          repositories at $GIT/NAME: see commit
//	private-git  the same, for the user "deploy" with $PASSWORD; $GIT has no credentials, $GIT_AUTH has
//	http         the directory $WORK/www, at $HTTP
//	gcs          gs://bucket: see upload
//	s3           a bucket at $S3
//	oci          a registry at the host $OCI
//	registry     the module registry of every address: see publish
func serve(ts *testscript.TestScript, args []string) {
	s := storyOf(ts)
	start := func(handler http.Handler) *testserver.Server {
		server := testserver.NewServer(s.t, handler, testserver.Options{})
		s.servers = append(s.servers, server)
		return server
	}
	for _, kind := range args {
		switch kind {
		case "git", "private-git":
			var options testserver.GitOptions
			if kind == "private-git" {
				options = testserver.GitOptions{User: "deploy", Password: "marzipan7otter"}
			}
			s.git, s.repos = testserver.NewGitServer(s.t, options), map[string]*testserver.Repo{}
			s.servers = append(s.servers, s.git.Server)
			setVars(ts, "GIT="+s.git.URL, "PASSWORD="+options.Password,
				"GIT_AUTH="+testserver.WithAuth(s.git.URL, options.User, options.Password))
		case "http":
			www := path.Join(ts.Getenv("WORK"), "www")
			ts.Check(os.MkdirAll(www, 0o777))
			files := testserver.ServeDir(s.t, www, testserver.Options{})
			s.servers = append(s.servers, files.Server)
			setVars(ts, "HTTP="+files.URL)
		case "gcs":
			s.gcs = testgcs.New(s.t, testgcs.Options{})
			s.gcs.Bucket(bucket, false)
			s.servers = append(s.servers, s.gcs.Server)
			setVars(ts, s.gcs.Vars()...)
		case "s3":
			s.s3 = s3mem.New()
			ts.Check(s.s3.CreateBucket(bucket))
			setVars(ts, "S3="+start(gofakes3.New(s.s3).Server()).URL+"/"+bucket,
				"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_REGION=us-east-1")
		case "oci":
			s.oci = start(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
			setVars(ts, "OCI="+s.oci.Host)
		case "registry":
			s.modules = testregistry.New(s.t, testregistry.Options{})
			setVars(ts, "TF_CLI_CONFIG_FILE="+s.modules.ConfigFile(s.t))
		default:
			ts.Fatalf("there is no server %q", kind)
		}
	}
}

// shutdown stops every server.
func shutdown(ts *testscript.TestScript, _ []string) {
	s := storyOf(ts)
	for _, server := range s.servers {
		server.Close()
	}
	if s.modules != nil {
		s.modules.Close()
	}
}

// requests checks that some server was asked something since the last such
// check. With "!", none may have been.
func requests(ts *testscript.TestScript, neg bool, _ []string) {
	s := storyOf(ts)
	total := 0
	for _, server := range s.servers {
		total += len(server.Requests())
	}
	if s.modules != nil {
		total += len(s.modules.Requests())
	}
	made := total - s.counted
	s.counted = total
	if neg != (made == 0) {
		ts.Fatalf("%d requests were made", made)
	}
}

// commit REPOSITORY DIR [TAG]... makes DIR's files the next commit of the branch
// "main", and creates the tags there or moves them. It sets $COMMIT and $SHORT.
func commit(ts *testscript.TestScript, args []string) {
	wantArgs(ts, args, 2, "commit REPOSITORY DIR [TAG]...")
	s := storyOf(ts)
	if s.repos[args[0]] == nil {
		s.repos[args[0]] = s.git.NewRepo(args[0])
	}
	repo := s.repos[args[0]]
	id := repo.Replace("main", testserver.ReadFiles(s.t, ts.MkAbs(args[1])))
	for _, tag := range args[2:] {
		repo.Tag(tag, id)
	}
	setVars(ts, "COMMIT="+id, "SHORT="+id[:7])
}

// upload gcs|s3 DIR PREFIX stores DIR's files as objects.
// upload oci DIR REPOSITORY:TAG pushes them as a module package.
func upload(ts *testscript.TestScript, args []string) {
	wantArgs(ts, args, 3, "upload gcs|s3|oci DIR NAME")
	s, dir := storyOf(ts), ts.MkAbs(args[1])
	if args[0] == "oci" {
		pushModule(ts, s.oci.Host+"/"+args[2], zipOf(ts, dir))
		return
	}
	for name, content := range testserver.ReadFiles(s.t, dir) {
		if name = path.Join(args[2], name); args[0] == "gcs" {
			s.gcs.Put(bucket, name, content)
			continue
		}
		_, err := s.s3.PutObject(bucket, name, map[string]string{}, strings.NewReader(content), int64(len(content)), nil)
		ts.Check(err)
	}
}

func pushModule(ts *testscript.TestScript, reference string, zip []byte) {
	ctx := storyOf(ts).t.Context()
	repository, err := remote.NewRepository(reference)
	ts.Check(err)
	repository.PlainHTTP = true
	layer, err := oras.PushBytes(ctx, repository, "archive/zip", zip)
	ts.Check(err)
	manifest, err := oras.PackManifest(ctx, repository, oras.PackManifestVersion1_1,
		"application/vnd.opentofu.modulepkg", oras.PackManifestOptions{Layers: []v1.Descriptor{layer}})
	ts.Check(err)
	ts.Check(repository.Tag(ctx, manifest, repository.Reference.Reference))
}

// publish MODULE VERSION LOCATION adds a version to the module registry.
func publish(ts *testscript.TestScript, args []string) {
	wantArgs(ts, args, 3, "publish MODULE VERSION LOCATION")
	storyOf(ts).modules.Add(args[0], args[1], args[2])
}
