package source

import (
	"slices"
	"strings"
)

const (
	gcsHost = "www.googleapis.com"
	gcsAPI  = "/storage/v1"
)

// Object returns the bucket and the decoded object name or prefix of an S3 or
// GCS source. The name is "" for a whole bucket, and keeps a final slash. Both
// are "" for other sources.
func (s Source) Object() (bucket, name string) {
	switch s.getter {
	case "gcs":
		return cutBucket(strings.TrimPrefix(s.path, gcsAPI))
	case "s3":
		return cutBucket(s.path)
	}
	return "", ""
}

func cutBucket(path string) (bucket, name string) {
	bucket, name, _ = strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return unescape(bucket), unescape(name)
}

// withObject gives s the one spelling of an escaped "/bucket/name".
func (s Source) withObject(prefix, path, hint string) (Source, error) {
	bucket, name := cutBucket(path)
	if !consistsOf(bucket, ".-_") || !isAlphanumeric(bucket[0]) {
		return Source{}, invalid("the address names no valid bucket", hint)
	}
	if s.scheme != "https" && s.scheme != "http" {
		return Source{}, invalid("a bucket is reached over http or https", hint)
	}
	s.path = prefix + "/" + bucket
	if name != "" {
		// A name may hold "//", or "&", which must not read as a subdirectory or a
		// parameter.
		s.path += strings.ReplaceAll("/"+escape(name, strings.ReplaceAll(pathBytes, "&", "")), "//", "/%2F")
	}
	return s, nil
}

func (s Source) normaliseGCS() (Source, error) {
	const hint = "write gs://BUCKET/PATH, or gcs::https://www.googleapis.com/storage/v1/BUCKET/PATH"
	if subdir, generation, ok := strings.Cut(s.subdir, "#"); ok && s.fragment == "" {
		s.subdir, s.fragment = subdir, generation
	}
	if s.fragment != "" && !isNumber(s.fragment) {
		return Source{}, invalid(`the generation after "#" is not a number`, `write a "#" in an object's name as %23`)
	}
	path, isGoogle := s.path, true
	bucket, virtual := strings.CutSuffix(s.host, ".storage.googleapis.com")
	names := strings.SplitN(path, "/", 4)
	switch {
	case s.scheme == "gs" || s.scheme == "gcs" && !strings.HasSuffix(s.host, ".googleapis.com"):
		path = "/" + s.host + path
	case virtual:
		path = "/" + bucket + path
	case len(names) == 4 && names[1] == "storage" && strings.HasPrefix(names[2], "v1"):
		path, isGoogle = "/"+names[3], strings.HasSuffix(s.host, ".googleapis.com")
	case s.host != "storage.googleapis.com" && s.host != "storage.cloud.google.com":
		return Source{}, invalid("the path does not begin with /storage/v1/BUCKET", hint)
	}
	if isGoogle {
		s.scheme, s.host = "https", gcsHost
	}
	return s.withObject(gcsAPI, path, hint)
}

// awsDomain returns the suffix of the AWS partition that host is in, or "".
func awsDomain(host string) string {
	for _, domain := range []string{
		".amazonaws.com", ".amazonaws.com.cn", ".amazonaws.eu",
		".c2s.ic.gov", ".sc2s.sgov.gov", ".cloud.adc-e.uk", ".csp.hci.ic.gov",
	} {
		if strings.HasSuffix(host, domain) {
			return domain
		}
	}
	return ""
}

// cutS3Host splits an AWS host name into the bucket, if any, and the endpoint.
// It looks from the right, because a bucket's name may hold dots and "s3".
func cutS3Host(host string) (bucket, endpoint string, ok bool) {
	labels := strings.Split(host, ".")
	for i, label := range slices.Backward(labels) {
		if label == "s3" || strings.HasPrefix(label, "s3-") {
			return strings.Join(labels[:i], "."), strings.Join(labels[i:], "."), true
		}
	}
	return "", "", false
}

func isS3Host(host string) bool {
	_, _, ok := cutS3Host(host)
	return ok
}

func (s Source) normaliseS3() (Source, error) {
	const hint = "write s3::https://BUCKET.s3.REGION.amazonaws.com/KEY, or s3::https://HOST/BUCKET/KEY"
	if s.fragment != "" {
		return Source{}, invalid(`an S3 address cannot hold "#"`, `write a "#" in a key as %23, and name a version with ?version=`)
	}
	path := s.path
	if s.scheme == "s3" {
		// go-getter reads the host as a server, the AWS tools as a bucket.
		s.scheme = "https"
		s.host = strings.TrimSuffix(s.host, ":443")
		hostIsBucket := !strings.ContainsAny(s.host, ".:") && s.host != "localhost"
		if hostIsBucket {
			s.host, path = "s3.amazonaws.com", "/"+s.host+path
		}
	}
	// A VPC endpoint has a name of its own, and takes the path style.
	if domain := awsDomain(s.host); domain != "" && !strings.Contains(s.host, ".vpce.") {
		bucket, endpoint, ok := cutS3Host(s.host)
		if !ok {
			return Source{}, invalid("the host is not one of S3's", hint)
		}
		// In the host of an access point, the first name is not a bucket's, and a
		// stranger may own the bucket of that name.
		service, _, _ := strings.Cut(endpoint, ".")
		switch service {
		case "s3-accesspoint", "s3-accesspoint-fips", "s3-global", "s3-object-lambda", "s3-object-lambda-fips", "s3-outposts":
			return Source{}, invalid("the host is an access point's, which is not supported",
				"write the access point's alias in place of a bucket: s3://ALIAS/KEY?region=REGION")
		}
		if bucket != "" {
			path = "/" + bucket + path
		}
		region, dashed := strings.CutPrefix(strings.TrimSuffix(endpoint, domain), "s3-")
		switch {
		case dashed && region == "external-1":
			endpoint = "s3.us-east-1" + domain
		case dashed && isRegion(region):
			endpoint = "s3." + region + domain
		}
		s.host = endpoint
	}
	return s.withObject("", path, hint)
}

// isRegion tells "eu-west-1" from the other words that follow "s3-".
func isRegion(name string) bool {
	words := strings.Split(name, "-")
	return len(words) >= 3 && len(words[0]) == 2 && words[0] != "s3" && consistsOf(name, "-") && isNumber(words[len(words)-1])
}
