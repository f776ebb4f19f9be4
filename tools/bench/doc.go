// Bench measures modfetch beside go-getter, OpenTofu and Terragrunt, and says
// which of the project's speed targets are met.
//
//	go -C tools run ./bench -repos DIR -providers DIR -out DIR # everything
//	go -C tools run ./bench -workloads small,mono -runs 5 # a part
//	go -C tools run ./bench -scale 0.02 -runs 1           # a quick look at whether it all works
//	go -C tools run ./bench -earlier OLD -tools modfetch,earlier # against an earlier binary
//	go -C tools run ./bench -merge results/results.json -tools modfetch -out again
//	go -C tools run ./bench -repos DIR -workloads stack -serve /tmp/try
//
// Relative paths are taken from the tools directory.
//
// It prints a Markdown report. With -out it also writes results.md,
// results.json and chart.svg, anew after each workload. It exits with 1 if
// modfetch failed or placed wrong files; a missed target is only reported. At
// full size it needs about 20 GB free in the temporary directory.
//
// -serve measures nothing. It writes each workload's manifests, roots or units
// for each tool, with a script that runs the tool there, and prints a line for
// each request. The link is that of the first workload.
//
// # The link
//
// Real git http-backend, a file server and fake-gcs-server run on loopback
// behind one simulated link: 30 ms for each request, two more round trips for a
// new connection, and 200 Mbit/s shared by all responses. The servers use the
// same cores as the tool. Times are noisy, so the result that counts is the
// ratio to a peer in the same run.
//
// # Repositories
//
// -repos names a directory with bare copies of these, as vpc.git, eks.git and
// fabric.git, with only branches and tags, after "git repack -adb":
//
//	github.com/terraform-aws-modules/terraform-aws-vpc
//	github.com/terraform-aws-modules/terraform-aws-eks
//	github.com/GoogleCloudPlatform/cloud-foundation-fabric
//
// Without it, the benchmark generates repositories with the same module names
// and about the same numbers of files, commits, tags and bytes.
//
// # Workloads
//
//	small            vpc at v6.6.0
//	mono             fabric//modules/net-vpc at v57.0.0
//	mono-depth1      the same with depth=1
//	stack            40 calls in one root: 24 subdirectories of fabric (18 at v57.0.0,
//	                 6 at v56.0.0), vpc 8 times at two tags, 4 subdirectories of eks at two tags
//	estate           12 roots with 5 of those calls each
//	next-tag         mono at v56.0.0, then at v57.0.0 with the same cache
//	next-tag-depth1  the same with depth=1
//	20-jobs          mono, then 20 jobs of it at once
//	init             12 roots that each call vpc and two subdirectories of eks, and lock three providers
//	archive          a tar.gz of 100 MB
//	install          a tar.gz of 200 MB with 10,000 files, 600 MB unpacked, with no limit on the link
//	inventory        2,000 roots with 5 of stack's calls each
//	gcs              a prefix of 2,000 objects of 2 kB
//	serve-small      200 clients that each download an archive of 100 kB 100 times
//	serve-large      the same with an archive of 20 MB, twice
//
// In the last two, "modfetch serve", with its access log, and Go's http.FileServer take
// turns on one mirror, with no link between them and the clients. Every download is checked.
//
// The growth workloads come in pairs, NAME-x1 and NAME-x10: 40 and 400 sources,
// 12 and 120 roots, 3,000 and 30,000 files, archives of 100 MB and 1 GB, 2,000
// and 20,000 tags. They are always generated, and run with no delay and no
// bandwidth limit, since waiting for the link would hide how the work grows.
//
// # The workload init
//
// Its time runs until "tofu init" has ended in every root, two at a time:
//
//	tf-init         "modfetch tf --providers" on all roots, then init
//	tf-init-cached  the same with TF_PLUGIN_CACHE_DIR=terraform.d/plugins, which spares init a hash
//	init-cached     init alone, with one TF_PLUGIN_CACHE_DIR for all roots
//	init-uncached   init alone, which takes minutes and 12 GB, and runs once
//
// "-tools modfetch,init-cached" leaves out the last. -once does not apply.
//
// -providers names a directory with the providers aws, cloudinit and null, each as
// terraform-provider-TYPE_VERSION_OS_ARCH.zip. The published figures use conda-forge's
// programs, zipped, with aws and cloudinit stripped. Without it the workload is left out,
// unless -scale is below 1, which uses small stand-ins. The registry is behind the link, and
// signs nothing.
// A time counts only if every root has the zip files' own files in .terraform/providers.
//
// # States
//
// Every run has a new workspace. Cold has an empty cache and no lock file.
// Locked has an empty cache and the cold run's lock files, with --frozen. Warm
// has the cold run's cache as well. Next has only that cache, and other sources.
//
// The 20 jobs have no lock file. They share the cold run's cache ("one cache"),
// or have copies of it ("a cache each"). Their time is that of the slowest, and
// disk and memory are those of the first.
//
// # Tools
//
// modfetch runs as get, sync and tf, once for the whole workload. Peers are
// taken from PATH. go-getter runs once for each source, and "tofu get" once for
// each root, one after the other. Terragrunt runs "run --all --experiment cas"
// over one unit for each call, with a stub in place of OpenTofu, so that only
// its downloads are timed. go-getter skips estate, which would take minutes.
//
// Some tools run on one or two workloads only:
//
//	tg            stack, estate: "modfetch tg" on Terragrunt's units
//	tg-run        the same and then Terragrunt, which must make no request
//	terragrunt-2  stack, estate: Terragrunt with --parallelism 2, one unit for each core
//	get-preserve  install: "modfetch get --preserve", whose modes and times are checked too
//	curl-tar      install: "curl | tar xz"
//	list          inventory: "modfetch list", after a "modfetch lock" that is not timed
//	outdated      the same with "modfetch outdated"
//
// With -earlier, that binary runs too, as earlier-get, earlier-sync and earlier-tf,
// each right after the command that it is compared with.
//
// No tool sees the user's settings or credentials. Each is given a proxy that
// leads nowhere, and a run that tries to leave the machine through it fails.
//
// # What is measured
//
// A time counts only after the placed files have been compared, by content,
// kind and executable bit, with a plain git checkout (or with what was packed
// or uploaded). For tf and tg that is the whole package, read through its links
// into a shared copy, and the called directory's files must be real and writable. With tg,
// a package of more than 500 files may lack whole directories outside the called one. Peers
// may add their own files, such as .git, and OpenTofu may omit dot files, as it
// does in repeats. A report must name every root with the versions that it calls.
//
// The tools take turns, -runs times; one whose cold run takes longer than -once
// runs only once. Each figure is the median of its runs, except memory, which
// is the largest.
//
//   - CPU: user and system time of the tool and its children, without the servers'.
//   - Moved: the bodies of all requests and responses.
//   - Git processes: every git program that started, git's own children
//     included, as its trace2 log tells.
//   - Disk: the blocks of workspace, cache and temporary files afterwards, with
//     hard links counted once.
//   - Memory: the tool's own resident high-water mark, read every 5 ms, and the
//     largest sum over it and its descendants, read every 20 ms, in which shared
//     pages count for each process. It is measured on Linux only.
//   - For get on mono, the packs that crossed the link are opened, to count files
//     from outside the subdirectory. The files that govern a checkout
//     (.gitattributes, .gitmodules, .lfsconfig) are not counted.
//
// # Merging
//
// -merge starts from earlier results.json files; a case that is measured again
// replaces the earlier one. With "-workloads none" nothing is measured. Results
// from different links, repositories or scales are refused, and the report
// lists each run that it draws on.
package main
