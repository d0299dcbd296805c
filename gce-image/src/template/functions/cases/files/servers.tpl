%{ for n, host in hosts ~}
server${n} ${upper(host)}:${port} \n $${literal} "quoted"
%{ endfor ~}
%{ if port == 80 }plain%{ else }secure%{ endif }
