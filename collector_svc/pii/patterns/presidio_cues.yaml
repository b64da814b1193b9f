# Written by `python -m training.presidio_cues` from Presidio 2.2.366 (MIT).
AbaRoutingRecognizer: [aba, abarouting, association number, bankrouting, routing number]
AuAbnRecognizer: [abn, australian business number]
AuAcnRecognizer: [acn, australian company number]
AuMedicareRecognizer: [medicare]
AuTfnRecognizer: [tax file number, tfn]
CaPostalCodeRecognizer: [alberta number, british columbia, canada number, code postal, ontario number, postal code, postcode,
  quebec number, zip number]
CaSinRecognizer: [assurance sociale, canada number, nas, numéro d assurance sociale, numéro nas, sin number, social insurance,
  social insurance number]
CryptoRecognizer: [bitcoin, btc, crypto number, wallet number]
DeBsnrRecognizer: [arztpraxis, behandlungsort, betriebsstätte, betriebsstätten nummer, betriebsstättennummer, bsnr, hauptbetriebsstätte,
  kassenärztliche vereinigung, kv nummer, nebenbetriebsstätte, praxis number, praxisadresse, praxisnummer, praxisstandort,
  vertragsarztpraxis]
DeFuehrerscheinRecognizer: [dokument nr, driver s license, driving licence, driving license, fahrerlaubnis, fahrerlaubnisklasse,
  fahrerlaubnisnummer, feld 5, fev, führerschein, führerscheininhaber, führerscheinnummer, kba, kraftfahrt bundesamt, licence
    number, license number]
DeHandelsregisterRecognizer: [amtsgericht, einzelkauffrau, einzelkaufmann, firma number, gesellschaft, gmbh number, handelsregister,
  handelsregisterblattnummer, handelsregistereintrag, handelsregisternummer, hr nummer, hra, hrb, ohg, registerauszug, registergericht]
DeHealthInsuranceRecognizer: [aok, barmer, dak, egk, elektronische gesundheitskarte, gesetzliche krankenversicherung, gesundheitskarte,
  gkv, krankenkasse, krankenversichertennummer, krankenversicherung, krankenversicherungsausweis, krankenversicherungsnummer,
  kvnr, tkk, versichertenausweis, versichertenkarte, versichertennummer]
DeIdCardRecognizer: [ausweis, ausweisdokument, ausweisnummer, bundespersonalausweis, dokumentennummer, identity card, national
    id, neuer personalausweis, npa, pauwsg, personalausweis, personalausweisgesetz, personalausweisnummer, seriennummer]
DeKfzRecognizer: [amtliches kennzeichen, auto number, fahrzeug, fahrzeugbrief, fahrzeugkennzeichen, fahrzeugschein, kennzeichen,
  kfz, kfz kennzeichen, kraftfahrzeugkennzeichen, lkw, nummernschild, pkw, zulassung, zulassungsbescheinigung]
DeLanrRecognizer: [arzt nr, arzt nummer, arztnummer, behandelnder arzt, facharzt, hausarzt, kassenarzt, kassenärztliche vereinigung,
  kbv, kv nummer, lanr, lebenslange arztnummer, niedergelassener arzt, rezept number, verschreibung, vertragsarzt]
DePassportRecognizer: [ausweisdokument, bundesrepublik deutschland, dokumentennummer, mrz, pass nr, pass number, passnummer,
  passport, passport number, reisepass, reisepassnummer]
DePlzRecognizer: [adresse number, bundesland number, dorf number, gemeinde number, hausnummer number, lieferadresse, ort number,
  plz, postanschrift, postfach, postleitzahl, rechnungsadresse, stadt number, strasse number, straße number, wohnanschrift,
  wohnort]
DeSocialSecurityRecognizer: [deutsche rentenversicherung, drv, rente number, rentenausweis, rentenversicherung, rentenversicherungsnummer,
  rvnr, sozialversicherung, sozialversicherungsausweis, sozialversicherungsnummer, sv nummer, svnr, versicherungsnummer]
DeTaxIdRecognizer: [bzst, idnr, persönliche identifikationsnummer, steuer id, steuer identifikation, steuer idnr, steuerid,
  steueridentifikationsnummer, steuerliche identifikation, steuerliche identifikationsnummer, steuernummer]
DeTaxNumberRecognizer: [einkommensteuer, finanzamt, gewerbesteuer, körperschaftsteuer, st nr, steuer nr, steuerbescheid, steuernummer,
  steuerveranlagung, umsatzsteuer]
DeVatIdRecognizer: [bundeszentralamt für steuern, bzst, finanzamt, invoice number, mehrwertsteuer, rechnung number, steueridentifikation,
  umsatzsteuer id, umsatzsteuer identifikationsnummer, umsatzsteueridentifikationsnummer, ust id, ust idnr, ustidnr, vat,
  vat id]
EsNieRecognizer: [nie number, número de identificación de extranjero]
EsNifRecognizer: [dni, documento nacional de identidad, identificación, nif]
EsPassportRecognizer: [número de pasaporte, pasaporte, passport, passport number]
FiPersonalIdentityCodeRecognizer: [henkilötunnus, hetu, personal identity code, personbeteckningen]
InAadhaarRecognizer: [aadhaar, uidai]
InGstinRecognizer: [goods and services tax, gst, gst number, gst registration, gstin, tax identification]
InPanRecognizer: [pan, permanent account number]
InPassportRecognizer: [indian passport, passport, passport number]
InVehicleRegistrationRecognizer: [plate, registration number, rto, vehicle number]
InVoterRecognizer: [elector photo identity card, epic number, voter]
ItDriverLicenseRecognizer: [licenza, licenza di guida, patente, patente di guida]
ItFiscalCodeRecognizer: [codice fiscale]
ItIdentityCardRecognizer: [carta number, cie, documento number, elettronica, espatrio, identità, riconoscimento]
ItPassportRecognizer: [documento number, dogana, elettronico, estero number, italiano number, passaporto, viaggiare number,
  viaggio number]
ItVatCodeRecognizer: [partita iva, piva]
KrBrnRecognizer: [brn, business number, business registration number, korean brn, tax registration number]
KrDriverLicenseRecognizer: [korean driver license, korean driver s license]
KrFrnRecognizer: [foreigner registration number, frn, korean foreigner registration number, korean frn]
KrPassportRecognizer: [korean passport, korean passport number, passport, passport number]
KrRrnRecognizer: [korean resident registration number, korean rrn, resident registration number, rrn]
MacAddressRecognizer: [ethernet, hardware address, mac address, mac number, physical address]
MedicalLicenseRecognizer: [certificate number, dea, medical number]
NgNinRecognizer: [national identification number, national identity, national identity number, nigeria id, nigerian identification,
  nimc, nin]
NgVehicleRegistrationRecognizer: [license plate, number plate, plate, plate number, registration number, vehicle number, vehicle
    registration]
NhsRecognizer: [health authority, health services authority, national health service, nhs]
PhPassportRecognizer: [dfa, pasaporte, pasaporte number, passport, passport id, passport no, passport number, philippine passport,
  philippines passport, travel document]
PhTinRecognizer: [bir, rdo, revenue district office, tax id, taxpayer id, taxpayer identification number, tin]
PhUmidRecognizer: [common reference number, crn, gsis, pag ibig, philhealth, sss, umid, umid card, umid number, unified multi
    purpose id, unified multipurpose id]
PlPeselRecognizer: [pesel]
SeOrganisationsnummerRecognizer: [företagsnummer, org nr, organisationsnummer, orgnr]
SePersonnummerRecognizer: [personal identity number, personnummer, samordningsnummer, ssn number, svensk id, svenskt personnummer]
SgFinRecognizer: [fin number, nric]
SgUenRecognizer: [acra, business registration, uen, unique entity number]
ThTninRecognizer: [thai id number, thai national id, tnin]
TrLicensePlateRecognizer: [araç plakası, kayıt, kayıt plakası, license plate, number plate, plaka, plaka numarası, plate,
  taşıt plakası, tr plaka]
TrNationalIdRecognizer: [kimlik no, kimlik numarası, national id, nüfus cüzdanı, tc kimlik, tc no, tckn, turkish id, türk
    kimlik]
UkDrivingLicenceRecognizer: [dl number, driver s licence, driver s license, driving licence, driving license, dvla, licence
    number, license number]
UkNinoRecognizer: [national insurance, ni number, nino]
UkPassportRecognizer: [british passport, her majesty, his majesty, hm passport, hmpo, passport, passport number, travel document,
  uk passport]
UkPostcodeRecognizer: [address number, correspondence, delivery number, mailing number, post code, postal code, postcode,
  shipping number, zip number]
UkVehicleRegistrationRecognizer: [car number, dvla, insured vehicle, licence plate, license plate, logbook, mot, number plate,
  plate, reg number, registration number, v 5 c, vehicle number, vrn]
UsBankRecognizer: [account number, acct, bank account, bank number, check number, debit number, save number]
UsClaimNumberRecognizer: [billing number, claim number]
UsHealthInsuranceMemberIdRecognizer: [insurance number, member id, member number, policy number, subscriber id, subscriber
    number]
UsItinRecognizer: [individual number, itin, payer number, tax number, taxid, taxpayer, tin]
UsLicenseRecognizer: [cdls, dls, driver license, driver number, driver s license, drivers license, driving number, identification,
  lic, license number, permit number]
UsMbiRecognizer: [beneficiary, cms, hic, hicn, mbi, medicaid, medicare]
UsNpiRecognizer: [national provider, npi, npi number, provider id, provider identifier, provider number, taxonomy number]
UsPassportRecognizer: [document number, passport, states number, travel number, united number]
UsPrescriptionNumberRecognizer: [medication number, pharmacy number, prescription]
UsPriorAuthorizationNumberRecognizer: [approval number, auth number, authorization number, preauthorization]
UsProviderTaxIdRecognizer: [billing number, ein number, tax number, tin]
UsReferralNumberRecognizer: [infusion number, referral, referring number, specialty number]
ZaCompanyRegistrationRecognizer: [cipc, close corporation, company reg, company registration, enterprise number, registration
    number]
ZaDriverLicenseRecognizer: [driver s licence, driver s license, drivers licence, drivers license, driving licence, driving
    license, enatis, licence, licence number, license number, natis]
ZaIdNumberRecognizer: [id number, identity number, national id, rsa id, smart id, south african id]
ZaIncomeTaxNumberRecognizer: [income tax, itr, sars, tax number, tax reference, tax registration, taxpayer]
ZaLicensePlateRecognizer: [enatis, licence plate, license plate, natis, number plate, plate number, registration number, vehicle
    registration]
ZaPassportRecognizer: [dha, passport, passport number, rsa passport, south african passport, travel document]
ZaTrafficRegisterNumberRecognizer: [enatis, natis, traffic register, traffic register number, trn, vehicle register]
ZaVatNumberRecognizer: [sars, tax invoice, value added tax, vat, vat number, vat registration]
