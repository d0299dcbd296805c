variable "project" {
  type    = string
  default = "demo-project"
}

variable "greeting" {
  type    = string
  default = "Welcome"
}

source "googlecompute" "web" {
  project_id          = var.project
  zone                = "us-central1-a"
  source_image_family = "debian-12"
  image_name          = "web-${formatdate("YYYYMMDD-hhmmss", timestamp())}"
  image_family        = "web"
  ssh_username        = "packer"
}

build {
  sources = ["source.googlecompute.web"]

  provisioner "file" {
    content     = "${var.greeting}, from ${build.SourceImageName}\n"
    destination = "/tmp/motd"
  }

  provisioner "shell" {
    inline = ["sudo mv /tmp/motd /etc/motd", "cat /etc/motd"]
  }
}
