package source

// IsTerragrunt reports whether s is a registry address that was written with
// Terragrunt's tfr:// scheme, to which Terragrunt's variables apply. The normal
// form does not keep that spelling.
func (s Source) IsTerragrunt() bool { return s.terragrunt }
