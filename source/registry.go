package source

import "strings"

// isRegistry reports whether Terraform takes location for a registry address.
// That includes gitlab.com/NS/NAME/SYSTEM, since GitLab runs a registry there.
func isRegistry(location string) bool {
	names := strings.Split(location, "/")
	if len(names) == 4 {
		host := strings.ToLower(names[0])
		belongsToOtherGetter := host == "github.com" || host == "bitbucket.org" ||
			awsDomain(host) != "" && isS3Host(host) || strings.HasSuffix(host, ".googleapis.com")
		looksLikePath := !strings.ContainsAny(host, ".:") || host[0] == '.'
		if _, err := cleanHost("https", host); err != nil || belongsToOtherGetter || looksLikePath {
			return false
		}
		names = names[1:]
	}
	return isModule(names)
}

func isModule(names []string) bool {
	isName := func(name string) bool {
		return len(name) <= 64 && consistsOf(name, "-_") && isAlphanumeric(name[0]) && isAlphanumeric(name[len(name)-1])
	}
	return len(names) == 3 && isName(names[0]) && isName(names[1]) &&
		len(names[2]) <= 64 && consistsOf(names[2], "") && names[2] == strings.ToLower(names[2])
}

func parseRegistry(location string) (Source, error) {
	if strings.Count(location, "/") < 3 {
		location = "/" + location
	}
	s, err := parseURL("tfr", location)
	s.terragrunt = false // Only the scheme that was added here is Terragrunt's.
	return s, err
}

func (s Source) normaliseRegistry() (Source, error) {
	hasOtherParts := s.scheme != "tfr" && s.scheme != "https" || s.fragment != "" || s.user != (hidden{})
	if hasOtherParts || !isModule(strings.Split(strings.Trim(s.path, "/"), "/")) {
		return Source{}, invalid("a registry address is [HOST/]NAMESPACE/NAME/SYSTEM",
			`names hold letters, digits, "-" and "_"; SYSTEM holds lower-case letters and digits`)
	}
	s.scheme, s.path = "https", "/"+strings.Trim(s.path, "/")
	return s, nil
}

// IsTerragrunt reports whether s is a registry address that was written with
// Terragrunt's tfr:// scheme, to which Terragrunt's variables apply. The normal
// form does not keep that spelling.
func (s Source) IsTerragrunt() bool { return s.terragrunt }
